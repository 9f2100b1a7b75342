"""The eight promises in docs/start/promises.md, on real processes, with the races forced."""

import hashlib
import signal
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial

import pytest
from django.db import IntegrityError, connection, transaction

from handoffs import clock
from handoffs.models import Event, EventContent, Handoff, Notice
from tests.cast import REFUND, REFUNDS, ago, apply, decide, make_agent, make_user, opened
from tests.handoffs.racing import events, lined_up, race
from tests.harness import eventually

OPEN = {"kind": "approve-refund", "payload": REFUND}
APPROVE = {"outcome": "approve"}
REJECT = {"outcome": "reject", "rationale": "No receipt."}


def post(client, handoff, verb, body=None, **options):
    return partial(client.post, f"/handoffs/{handoff.id}/{verb}", body, **options)


def status(handoff):
    handoff.refresh_from_db()
    return handoff.status


# 1. Nothing acknowledged is lost.


def test_what_was_acknowledged_survives_the_death_of_every_process(stack, api, agent, clerk):
    id = api(agent).post("/handoffs", OPEN).data["id"]
    assert api(clerk).post(f"/handoffs/{id}/decision", APPROVE).status_code == 200
    with ago(minutes=60, seconds=-3):
        overdue = opened(agent)
    stack.kill("web", "sweeper", "beat", "redis")
    stack.start("redis", "web", "sweeper", "beat")

    assert api(agent).post(f"/handoffs/{id}/resume").data["resume"]["branch"] == "issue-refund"
    eventually(lambda: "escalated" in events(overdue), timeout=90)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_signing_in_opening_deciding_and_resuming_need_no_redis(stack, api, agent, clerk, fault):
    clerk.set_password("a long enough password")
    clerk.save()
    stack.signal("redis", fault)

    browser = stack.client()
    browser.get("/accounts/login/")
    form = {"login": clerk.email, "password": "a long enough password"}
    browser.post(
        "/accounts/login/", data=form | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    )
    assert browser.get("/").status_code == 200
    id = api(agent).post("/handoffs", OPEN).data["id"]
    assert api(clerk).post(f"/handoffs/{id}/decision", APPROVE).status_code == 200
    assert api(agent).post(f"/handoffs/{id}/resume").data["resume"]["payload"] == REFUND


# 2. One outcome.


def test_of_two_reviewers_one_decides_and_the_other_is_told_who(web, api, agent, clerk, teammate):
    handoff = opened(agent)
    first, second = race(
        handoff,
        post(api(clerk), handoff, "decision", APPROVE),
        post(api(teammate), handoff, "decision", REJECT),
    )
    assert (first.status_code, second.status_code) == (200, 409)
    assert "accepted by clerk@example.org" in second.data["detail"]
    assert events(handoff) == ["opened", "accepted"]


@pytest.mark.parametrize("winner", ["accepted", "cancelled"])
def test_of_a_decision_and_a_cancellation_one_wins(web, api, agent, clerk, winner):
    handoff = opened(agent)
    contenders = [
        post(api(clerk), handoff, "decision", APPROVE),
        post(api(agent), handoff, "cancel"),
    ]
    answers = race(handoff, *(contenders if winner == "accepted" else reversed(contenders)))
    assert [answer.status_code for answer in answers] == [200, 409]
    assert events(handoff) == ["opened", winner]


def test_a_decision_that_gets_the_lock_after_the_expiry_loses(stack, api, agent, clerk):
    with ago(hours=17, seconds=-4):
        handoff = opened(agent)
    with lined_up(handoff, post(api(clerk), handoff, "decision", APPROVE)) as answers:
        eventually(lambda: clock.now() > handoff.expires_at)
    assert answers[0].status_code == 409
    assert status(handoff) == "expired"
    assert events(handoff) == ["opened", "warned", "breached", "escalated", "escalated", "expired"]


def test_a_decision_just_before_the_expiry_is_not_undone_by_the_sweep(stack, api, agent, clerk):
    with ago(hours=17, seconds=-3):
        handoff = opened(agent)
        witness = opened(agent)
    with ago(seconds=10):
        decide(clerk, handoff)
    eventually(lambda: status(witness) == "expired")
    assert status(handoff) == "accepted"
    assert "expired" not in events(handoff)


def test_no_result_depends_on_the_sweep(api, agent, clerk, lead):
    with ago(hours=18):
        expired = opened(agent)
    with ago(minutes=61):
        escalated = opened(agent)
    assert post(api(clerk), expired, "decision", APPROVE)().data["code"] == "already_ended"
    assert status(expired) == "expired"
    assert post(api(lead), escalated, "decision", APPROVE)().data["status"] == "accepted"


# 3. What was seen is what resumes.


def test_values_come_back_exactly_apart_from_the_edit(web, api, agent, clerk):
    details = (
        '{"z":123456789012345678901234567890,"y":12345678901234567.89,"x":"007","w":false,'
        '"v":null,"u":1.50,"t":"a\\r\\nb ‮😀","s":[],"r":{"":-0.0}}'
    )
    payload = f'{{"reason":"r","details":{details},"amount":4.10,"order_id":9007199254740993}}'
    body = f'{{"kind":"approve-refund","payload":{payload},"state":{details}}}'
    id = api(agent).post("/handoffs", body.encode()).data["id"]
    api(clerk).post(f"/handoffs/{id}/decision", APPROVE | {"edits": {"amount": Decimal("3.30")}})

    answer = api(agent).post(f"/handoffs/{id}/resume").text
    assert f'"payload":{payload.replace("4.10", "3.30")},"state":{details}' in answer


def test_a_vote_on_a_proposal_that_has_changed_is_refused(web, api, agent, clerk, teammate):
    handoff = opened(agent, "write-off", {"amount": 90})
    vote = APPROVE | {"answers": {"ledger": "goodwill"}, "digest": handoff.digest}
    first, second = race(
        handoff,
        post(api(clerk), handoff, "decision", vote | {"edits": {"amount": 9000}}),
        post(api(teammate), handoff, "decision", vote),
    )
    assert first.data["proposal"]["edits"] == {"amount": 9000}
    assert second.data["code"] == "stale_digest"
    assert status(handoff) == "pending"


# 4. One resume.


def test_of_two_resumers_one_gets_leave_to_act(web, api, agent, clerk):
    handoff = opened(agent)
    decide(clerk, handoff)
    first, second = (post(api(agent), handoff, "resume", key=key) for key in "ab")
    won, lost = race(handoff, first, second)

    assert won.data["resume"]["payload"] == REFUND
    assert (lost.status_code, lost.data["code"]) == (409, "already_resumed")
    assert first().data == won.data | {"repeat": True}
    assert post(api(agent), handoff, "resume")().status_code == 409
    assert events(handoff) == ["opened", "accepted", "resumed"]


def test_only_a_declared_outcome_that_accepts_gives_a_branch(api, agent, clerk):
    handoff = opened(agent)
    invented = post(api(clerk), handoff, "decision", {"outcome": "issue-refund"})()
    assert invented.data["errors"][0]["field"] == "outcome"
    post(api(clerk), handoff, "decision", REJECT)()
    for _ in range(2):
        answer = post(api(agent), handoff, "resume")()
        assert (answer.status_code, answer.data["resume"]) == (200, None)
    assert answer.data["decision"]["rationale"] == "No receipt."


def test_a_read_is_never_leave_to_act(api, agent, clerk):
    handoff = opened(agent, state={"secret": 1})
    decided = post(api(clerk), handoff, "decision", APPROVE)()
    for answer in (decided, api(agent).get(f"/handoffs/{handoff.id}")):
        assert answer.data["resume"] == {
            "branch": "issue-refund",
            "condition": None,
            "resumed_at": None,
        }
        assert "secret" not in answer.text


# 5. Fail closed.


def test_silence_ends_in_an_expiry_that_resumes_nothing(stack, api, agent):
    with ago(hours=17, seconds=-2):
        handoff = opened(agent)
    answer = post(api(agent), handoff, "resume", wait=60)()
    assert (answer.data["status"], answer.data["resume"]) == ("expired", None)


FALLBACK = """
workflow: drafts
slas:
  quick: {team: finance, within: 1 s, expire_after: 1 s}
steps:
  - {id: write, class: deterministic}
  - {id: save-draft, class: deterministic, irreversible: false}
agent_roles:
  - role_id: writer
    owned_units: [write, save-draft]
    hitl_handoffs:
      - handoff_id: check-draft
        trigger: words > 100
        payload_to_human: [text]
        resume_branch: save-draft
        sla_ref: quick
        on_expiry: approve
"""


def test_only_a_declared_fallback_turns_silence_into_a_yes(make_stack, api):
    apply(FALLBACK)
    bot = make_agent("bot", "drafts", ["writer"])
    stack = make_stack(["web", "sweeper", "beat"], {"HANDRAIL_DOWNTIME_SECONDS": 60})
    stack.wait_for_sweep()
    handoff = opened(bot, "check-draft", {"text": "Hello"})
    answer = post(api(bot, stack), handoff, "resume", wait=60)().data
    assert answer["decision"]["decision_origin"] == "fallback"
    assert (answer["decision"]["by"], answer["resume"]["branch"]) == ([], "save-draft")


# 6. Only people decide.


@pytest.mark.parametrize("verb", ["decision", "claim", "release"])
def test_an_agents_key_cannot_act_as_a_person(api, agent, verb):
    handoff = opened(agent)
    assert (
        post(api(agent), handoff, verb, APPROVE if verb == "decision" else None)().status_code
        == 403
    )
    assert events(handoff) == ["opened"]


def test_get_and_head_change_nothing(api, client, agent, clerk):
    handoff = opened(agent)
    client.force_login(clerk)
    for method in ("GET", "HEAD"):
        for verb in ("decision", "claim", "cancel", "resume"):
            path = f"/handoffs/{handoff.id}/{verb}"
            assert api(clerk).request(method, path + "?outcome=approve").status_code == 405
            client.generic(method, path + "/?outcome=approve")
        assert client.generic(method, f"/handoffs/{handoff.id}/?outcome=approve").status_code == 200
    assert events(handoff) == ["opened"]


# 7. Deadlines are right, and each step happens once.


def test_two_beats_and_two_workers_take_each_step_once(make_stack, agent):
    stack = make_stack(["web", "sweeper", "sweeper2", "beat", "beat2"])
    stack.wait_for_sweep()
    with ago(hours=4):
        late = [opened(agent) for _ in range(450)]
    with ago(minutes=60, seconds=-2):
        live = opened(agent)
    eventually(lambda: not Handoff.objects.filter(next_at__lt=clock.now() + timedelta(minutes=5)))

    for handoff in late:
        assert events(handoff) == ["opened", "warned", "breached", "escalated", "escalated"]
    assert events(live) == ["opened", "warned", "breached", "escalated"]
    assert Notice.objects.filter(topic="escalation").count() == 2 * len(late) + 1
    assert live.events.get(type="handoff.escalated").at >= live.due_at


def test_an_open_handoff_keeps_its_branch_and_deadline_and_takes_todays_people(api, agent, clerk):
    with ago(minutes=61):
        old = opened(agent)
    apply(
        REFUNDS.replace("60 min", "5 min")
        .replace("issue-refund", "pay-out")
        .replace("to: finance-leads", "to: auditors")
    )
    new = opened(agent)
    assert (old.due_at - old.opened_at, new.due_at - new.opened_at) == (
        timedelta(minutes=60),
        timedelta(minutes=5),
    )
    old, new = decide(clerk, old), decide(clerk, new)
    assert (old.spec_version, old.branch, old.teams) == (
        1,
        "issue-refund",
        ["finance", "auditors"],
    )
    assert (new.spec_version, new.branch) == (2, "pay-out")


def test_a_deadline_counts_working_time_across_a_holiday_and_a_clock_change(db):
    apply("""
        workflow: permits
        calendars:
          office: {time_zone: America/Chicago, hours: {mon-fri: ["08:00-18:00"]},
                   holidays: {dates: [2027-03-15]}}
        default_calendar: office
        agent_roles:
          - role_id: intake
            hitl_handoffs:
              - {handoff_id: look, payload_to_human: [a], resume_branch: go, sla_ref: Clerks - 4 h}
    """)
    bot, reviewer = make_agent("bot", "permits", ["intake"]), make_user("c@example.org", "clerks")
    with clock.pretend(datetime(2027, 3, 12, 23, tzinfo=UTC)):  # Friday, 17:00 standard time
        handoff = opened(bot, "look", {"a": 1})
    assert handoff.warn_at == datetime(2027, 3, 16, 15, tzinfo=UTC)  # Tuesday, 10:00 daylight time
    assert handoff.due_at == datetime(2027, 3, 16, 16, tzinfo=UTC)
    with clock.pretend(handoff.warn_at):
        assert decide(reviewer, handoff).decide_seconds == 3 * 3600


# 8. Everything is on the record.


def test_the_log_says_who_did_what_and_holds_only_hashes_of_content(api, agent, clerk):
    handoff = opened(agent)
    decide(clerk, handoff, rationale="The photo is clear.", edits={"amount": 399.25})

    opening, accepting = handoff.events.order_by("id")
    assert (opening.actor, accepting.actor) == ("agent:refund-bot", "clerk@example.org")
    logged = str(list(Event.objects.values()))
    assert not any(text in logged for text in ("photo", "399.25", "Arrived broken", "A-1007"))
    content = EventContent.objects.get(hash=accepting.content_hash)
    assert hashlib.sha256((content.salt + content.text).encode()).hexdigest() == content.hash
    shown = api(clerk).get(f"/handoffs/{handoff.id}/events").data["items"][-1]["data"]
    assert (shown["rationale"], shown["edits"]) == (
        "The photo is clear.",
        {"amount": Decimal("399.25")},
    )


@pytest.mark.parametrize(
    "table", ["handoffs_event", "handoffs_version", "handoffs_kind", "handoffs_compiledspec"]
)
@pytest.mark.parametrize("sql", ["UPDATE {} SET id = id", "DELETE FROM {}", "TRUNCATE {} CASCADE"])
def test_the_database_refuses_to_change_the_log_or_a_version(agent, table, sql):
    opened(agent)
    with connection.cursor() as cursor:
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
            cursor.execute(sql.format(table))
