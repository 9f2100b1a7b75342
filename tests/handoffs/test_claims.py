"""Who may see and hold a handoff, and the queue's order."""

from random import Random

import pytest

from handoffs import clock
from handoffs.accounts.models import Key, User
from handoffs.actions.claims import claim_first, release_lost_claims
from handoffs.actions.sweeping import sweep
from handoffs.audit.erasure import erase_handoffs
from handoffs.domain.states import PRIORITIES
from handoffs.models import Handoff
from tests.cast import ago, caller, decide, make_user, opened
from tests.handoffs.racing import events, lined_up

APPROVE = {"outcome": "approve"}


def act(client, handoff, verb, body=None):
    return client.post(f"/handoffs/{handoff.id}/{verb}", body)


def test_each_caller_sees_only_what_is_theirs(api, agent, rival, clerk, outsider, manager, admin):
    handoff = opened(agent)
    for who, sees in [(agent, 1), (clerk, 1), (manager, 1), (rival, 0), (outsider, 0), (admin, 0)]:
        assert len(api(who).get("/handoffs").data["items"]) == sees
        for path in ("", "/events"):
            assert api(who).get(f"/handoffs/{handoff.id}{path}").status_code == (
                200 if sees else 404
            )
    for verb in ("resume", "cancel"):
        assert act(api(rival), handoff, verb).status_code == 404
        assert act(api(clerk), handoff, verb).status_code == 403
    assert act(api(outsider), handoff, "decision", APPROVE).status_code == 404
    assert act(api(manager), handoff, "decision", APPROVE).data["code"] == "not_eligible"
    assert events(handoff) == ["opened"]


def test_a_key_stops_working_at_once(api, agent, clerk, teammate):
    callers = [api(who) for who in (agent, clerk, teammate)]
    assert [each.get("/handoffs").status_code for each in callers] == [200] * 3
    Key.objects.filter(agent=agent).update(revoked_at=clock.now())
    Key.objects.filter(user=clerk).update(expires_at="2020-01-01T00:00Z")
    User.objects.filter(id=teammate.id).update(is_active=False)
    for each in (*callers, api(), api("hra_made-up"), api("other")):
        answer = each.get("/handoffs")
        assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")


def test_a_claim_keeps_others_off_until_it_is_released(api, agent, clerk, teammate):
    handoff = opened(agent)
    assert act(api(clerk), handoff, "claim").data["claimed_by"] == clerk.email
    for verb, body in [
        ("claim", None),
        ("claim", {"take_over": True}),
        ("release", None),
        ("decision", APPROVE),
    ]:
        answer = act(api(teammate), handoff, verb, body)
        assert (answer.status_code, answer.data["detail"]) == (
            409,
            "clerk@example.org holds this handoff.",
        )
    assert act(api(clerk), handoff, "release").data["claimed_by"] is None
    assert act(api(teammate), handoff, "decision", APPROVE).status_code == 200


def test_a_claim_lapses_after_thirty_idle_minutes(api, agent, clerk, teammate):
    with ago(minutes=40):
        idle, busy = opened(agent), opened(agent)
        for handoff in (idle, busy):
            act(api(clerk), handoff, "claim")
    with ago(minutes=20):
        act(api(clerk), busy, "claim")
    assert act(api(teammate), idle, "claim").status_code == 200
    assert act(api(teammate), busy, "claim").status_code == 409
    assert events(idle) == ["opened", "claimed", "released", "claimed"]


def test_a_holder_who_has_left_holds_nothing(api, agent, clerk, teammate):
    first, second = opened(agent), opened(agent)
    for handoff in (first, second):
        act(api(clerk), handoff, "claim")
    User.objects.filter(id=clerk.id).update(is_active=False)
    assert act(api(teammate), first, "decision", APPROVE).status_code == 200
    release_lost_claims(clerk.email, actor="test")
    assert not Handoff.objects.exclude(claimed_by=None)


def test_a_team_that_was_escalated_to_can_take_over(api, agent, clerk, lead):
    with ago(minutes=61):
        handoff = opened(agent)
    act(api(clerk), handoff, "claim")
    assert act(api(lead), handoff, "claim").status_code == 409
    assert act(api(lead), handoff, "claim", {"take_over": True}).data["claimed_by"] == lead.email


def test_an_old_tab_cannot_decide_what_was_reassigned(web, api, agent, clerk, outsider, manager):
    handoff, boss, desk = opened(agent), api(manager), api(clerk)
    move = {"team": "support", "reason": "Not a refund."}
    with lined_up(
        handoff,
        lambda: act(boss, handoff, "reassign", move),
        lambda: act(desk, handoff, "decision", APPROVE),
    ) as answers:
        pass
    assert [answer.status_code for answer in answers] == [200, 404]
    assert decide(outsider, handoff).sla_team == "support"


def test_eligibility_is_read_after_the_lock_is_taken(web, api, agent, clerk):
    handoff, desk = opened(agent), api(clerk)
    with lined_up(handoff, lambda: act(desk, handoff, "decision", APPROVE)) as answers:
        clerk.teams.clear()
    assert answers[0].status_code == 404


@pytest.mark.parametrize(
    ("move", "wrong"),
    [
        ({"reason": " ", "team": "finance"}, "reason"),
        ({"reason": "r"}, "team"),
        ({"reason": "r", "team": "nobody"}, "team"),
        ({"reason": "r", "person": "outsider@example.org"}, "person"),
    ],
)
def test_a_reassignment_needs_a_reason_and_someone_who_may_decide(
    api, agent, clerk, outsider, move, wrong
):
    answer = act(api(clerk), opened(agent), "reassign", move)
    assert [error["field"] for error in answer.data["errors"]] == [wrong]


def test_people_read_comments_and_reasons_and_the_agent_does_not(api, agent, clerk, teammate):
    handoff = opened(agent)
    act(api(clerk), handoff, "comments", {"text": "Suspected fraud"})
    moved = act(
        api(clerk), handoff, "reassign", {"person": "Teammate@example.org", "reason": "Suspected"}
    )
    assert moved.data["claimed_by"] == teammate.email
    assert api(teammate).get(f"/handoffs/{handoff.id}/events").text.count("Suspected") == 2
    assert "Suspected" not in api(agent).get(f"/handoffs/{handoff.id}/events").text


def pages(client, path, **params):
    ids = []
    while True:
        page = client.get(path, limit=7, **params).data
        ids += [item["id"] for item in page["items"]]
        if page["next"] is None:
            return ids
        params["cursor"] = page["next"]


def test_the_queue_is_breached_first_then_by_priority_then_by_deadline(api, agent, clerk, lead):
    random = Random(5)
    for _ in range(60):
        with ago(minutes=random.choice([1, 20, 40, 70, 200])):
            handoff = opened(agent, priority=random.choice(PRIORITIES))
        if random.random() < 0.2:
            decide(clerk, handoff)
    sweep()
    both = make_user("both@example.org", "finance", "finance-leads", "controllers")
    pending = Handoff.objects.filter(status="pending")
    order = sorted(pending, key=lambda h: (h.breached_at is None, h.priority, h.due_at, h.id))

    assert pages(api(clerk), "/queue") == pages(api(both), "/queue") == [str(h.id) for h in order]
    assert pages(api(lead), "/queue") == [str(h.id) for h in order if h.breached_at]
    newest = sorted(pending, key=lambda h: h.opened_at, reverse=True)
    assert pages(api(agent), "/handoffs", status="pending") == [str(h.id) for h in newest]
    ids = [handoff.id for handoff in order]
    assert [claim_first(ids, actor=caller(who)).id for who in (clerk, both)] == ids[:2]


def test_a_list_shows_each_handoff_as_reading_it_does(api, agent, clerk):
    with ago(hours=2):
        handoffs = [opened(agent, priority="urgent") for _ in range(4)]
    decide(clerk, handoffs[0], edits={"amount": 1})
    decide(clerk, handoffs[1], "reject", rationale="No")
    api(agent).post(f"/handoffs/{handoffs[0].id}/resume")
    api(agent).post(f"/handoffs/{handoffs[0].id}/result", {"ok": False, "detail": "Declined"})
    api(clerk).post(f"/handoffs/{handoffs[2].id}/claim")
    erase_handoffs([handoffs[1].id], actor="test", reason="Asked for")

    read = [api(clerk).get(f"/handoffs/{handoff.id}").data for handoff in handoffs]
    assert [each["erased"] for each in read] == [False, True, False, False]
    assert api(agent).get("/handoffs").data["items"] == sorted(read, key=lambda h: h["id"])[::-1]
    assert api(clerk).get("/queue").data["items"] == read[2:]


def test_a_page_of_large_handoffs_ends_early_and_skips_none(api, agent, clerk):
    ids = [str(opened(agent, state="x" * 3 * 2**20).id) for _ in range(5)]
    assert len(api(clerk).get("/queue").data["items"]) == 3
    assert pages(api(clerk), "/queue") == pages(api(agent), "/handoffs")[::-1] == ids


@pytest.mark.parametrize(
    "query", ["cursor=x", "cursor=1_99999999999999999999_0", "limit=0", "limit=a", "cursor=%00"]
)
def test_a_bad_query_is_refused(api, clerk, query):
    for path in ("/queue", "/handoffs"):
        assert api(clerk).get(f"{path}?{query}").status_code == 422
