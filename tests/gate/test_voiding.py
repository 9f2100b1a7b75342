"""An approval that the spec has voided is no longer awaited."""

from handoffs.actions.monitoring import watch
from handoffs.actions.sweeping import sweep
from handoffs.actions.timers import UNRESUMED
from handoffs.audit.restoring import mark_restored, release_hold
from handoffs.domain.callers import SYSTEM
from handoffs.models import Alert, Event
from roles_app.actions.rate_limits import reset_limits
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, later, ok, problem, vote
from tests.gate.test_cancelling import CHAIN
from tests.gate.test_tool_calls import SHOP


def test_a_voided_approval_clears_its_alert_and_does_not_outlive_a_restore(api):
    apply(SHOP)
    bot, desk = Bot(api, "shop", "support"), api(make_user("clerk@example.org", "finance"))
    handoff = bot.call("payments", {"amount": 900})["handoff"]
    ok(vote(desk, handoff))
    alerts = Alert.objects.filter(type=UNRESUMED, resolved_at=None)
    with later(days=2):
        sweep()
        assert alerts.exists()
        apply(SHOP.replace("> 5000", "> 500"), end_pending=True)
        assert {problem(bot.resume(handoff)) for _ in range(2)} == {(409, "approval_voided")}
        watch()
        assert not alerts.exists()
        assert Event.objects.filter(type="handoff.voided").count() == 1
        mark_restored(actor=SYSTEM)
        apply(SHOP)
        assert problem(bot.resume(handoff)) == (409, "approval_voided")


def test_an_equal_call_does_not_rejoin_an_approval_that_was_voided(api):
    apply(SHOP)
    bot, desk = Bot(api, "shop", "support"), api(make_user("clerk@example.org", "finance"))
    handoff = bot.call("payments", {"amount": 800}, rejoin=True)["handoff"]
    ok(vote(desk, handoff))
    apply(SHOP.replace("> 5000", "> 500"), end_pending=True)
    apply(SHOP)
    assert problem(bot.resume(handoff)) == (409, "approval_voided")
    assert bot.call("payments", {"amount": 800}, rejoin=True)["handoff"] not in (None, handoff)


def test_a_restore_voids_a_delegations_approval_that_no_host_has_taken(api):
    apply(CHAIN)
    deputy, desk = Bot(api, "chain", "deputy"), api(make_user("editor@example.org", "editors"))
    work = deputy.delegate("builder", "deploy", rejoin=True)
    ok(vote(desk, work["handoff"]))
    mark_restored(actor=SYSTEM)
    release_hold(actor=SYSTEM)
    reset_limits(actor=SYSTEM)
    assert problem(deputy.answer(work, "resume")) == (409, "approval_voided")
    assert problem(deputy.resume(work["handoff"])) == (409, "approval_voided")
    again = deputy.delegate("builder", "deploy", rejoin=True)
    assert again["status"] == "pending"
    ok(vote(desk, again["handoff"]))
    assert ok(deputy.answer(again, "resume"))["verdict"] == "allow"
