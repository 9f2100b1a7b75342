"""Votes: edits, answers, picks and quorums."""

from decimal import Decimal
from random import Random

import msgspec
import pytest

from handoffs.actions.resuming import resume_handoff
from handoffs.domain import jsontext, paths, payloads
from handoffs.domain.errors import Conflict, Invalid
from handoffs.queries.handoffs import approved_payload
from handoffs.queries.kinds import rules_of
from tests.cast import REFUND, apply, caller, decide, make_agent, make_user, opened
from tests.handoffs.racing import events

DETAILED = REFUND | {"details": {"items": [{"price": 5, "sku": "007"}], "a.b": True}}
LEDGER = {"ledger": "goodwill"}


@pytest.mark.parametrize(
    ("vote", "wrong", "cause"),
    [
        ({"outcome": "reject"}, ["rationale"], "reason"),
        ({"outcome": "needs-info", "rationale": " \n"}, ["rationale"], "reason"),
        (
            {"outcome": "reject", "rationale": "No", "edits": {"amount": 1}},
            ["edits"],
            "resumes nothing",
        ),
        ({"edits": {"order_id": "B"}}, ["edits.order_id"], "does not let"),
        ({"edits": {"": 1}}, ["edits."], "does not let"),
        ({"edits": {"amount": 5001}}, ["edits.amount"], "5000"),
        ({"edits": {"amount": "12"}}, ["edits.amount"], "number"),
        ({"edits": {"details.items.0.sku": 7}}, ["edits.details.items.0.sku"], "stay text"),
        ({"edits": {"details.items.1.price": 1}}, ["edits.details.items.1.price"], "no such field"),
        ({"edits": {"details.items.-1.price": 1}}, ["edits.details.items.-1.price"], "no such"),
        ({"answers": {"ledger": "x"}}, ["answers.ledger"], "does not declare"),
        ({"condition": "fast"}, ["condition"], "not declared"),
        ({"candidate": 0}, ["candidate"], "candidates"),
        ({"candidate": []}, ["candidate", "candidate"], "valid"),
    ],
)
def test_a_bad_vote_is_told_why_and_changes_nothing(api, agent, clerk, vote, wrong, cause):
    handoff = opened(agent, payload=DETAILED)
    answer = api(clerk).post(f"/handoffs/{handoff.id}/decision", {"outcome": "approve"} | vote)
    assert answer.status_code == 422
    assert [error["field"] for error in answer.data["errors"]] == wrong
    assert cause in answer.data["detail"]
    assert events(handoff) == ["opened"]


def test_nested_edits_change_only_their_own_values(api, agent, clerk):
    handoff = opened(agent, payload=DETAILED, recommendation={"outcome": "approve"})
    edits = {"details.items.0.price": Decimal("4.50"), "details.a\\.b": False, "amount": 420}
    decided = decide(clerk, handoff, edits=edits)
    answer = api(agent).post(f"/handoffs/{handoff.id}/resume").data

    details = {"items": [{"price": Decimal("4.50"), "sku": "007"}], "a.b": False}
    assert answer["resume"]["payload"] == REFUND | {"details": details}
    assert answer["payload"] == DETAILED
    assert list(answer["decision"]["edits"]) == ["details.items.0.price", "details.a\\.b"]
    assert (decided.agreement, decided.edited_fields) == (
        "edited",
        ["details.a\\.b", "details.items.*.price"],
    )


def test_any_series_of_edits_resumes_as_if_made_by_hand(agent, clerk):
    random = Random(3)

    def value(depth):
        if depth == 0:
            return random.choice([1, Decimal("2.50"), "007", "", None, False])
        keys = random.sample(["a", "b.c", "0", "\\", "*"], random.randint(1, 3))
        items = [value(depth - 1) for _ in keys]
        return items if depth == 2 else dict(zip(keys, items, strict=True))

    for _ in range(60):
        payload = REFUND | {"details": value(3)}
        expected, edits = jsontext.loads(jsontext.encode(payload)), {}
        for _ in range(random.randint(1, 4)):
            parent, key, path, depth = expected, "details", ["details"], 3
            for _ in range(random.randint(0, 3)):
                parent, depth = parent[key], depth - 1
                key = random.choice(
                    list(parent) if isinstance(parent, dict) else range(len(parent))
                )
                path.append(key)
            new = value(depth)
            if paths.join(path) not in edits and jsontext.type_name(new) == jsontext.type_name(
                parent[key]
            ):
                edits[paths.join(path)] = new
                parent[key] = jsontext.loads(jsontext.encode(new))
        decided = decide(clerk, opened(agent, payload=payload), edits=edits)
        assert jsontext.same(
            approved_payload(resume_handoff(decided.id, actor=caller(agent)).handoff), expected
        )


def test_edits_cannot_nest_a_payload_past_the_limit(agent, clerk):
    deep = jsontext.loads('{"a":' * 40 + "null" + "}" * 40)
    handoff = opened(agent, payload=REFUND | {"details": None})
    with pytest.raises(Invalid, match="64 levels"):
        decide(clerk, handoff, edits={"details": deep, "details" + ".a" * 40: deep})


def test_a_title_is_plain_substitution(agent):
    rules = rules_of(opened(agent))
    odd = msgspec.structs.replace(rules, title="{a.__class__} {b} {c}")
    assert payloads.title(odd, {"a": 1, "b": "{c}\n!", "c": [1, {"d": "x"}]}, {}) == "– {c} ! 1, x"


@pytest.mark.parametrize(
    ("outcome", "agreement"),
    [
        ("approve", "unchanged"),
        ("voucher", "overruled"),
        ("reject", "overruled"),
        ("needs-info", None),
    ],
)
def test_asking_for_more_is_not_counted_as_overruling(agent, clerk, outcome, agreement):
    handoff = opened(agent, recommendation={"outcome": "approve", "confidence_band": "low"})
    decided = decide(clerk, handoff, outcome, rationale="Because.")
    assert (decided.band, decided.agreement) == ("low", agreement)


def test_the_reviewer_picks_the_route_and_may_pick_a_candidate(api, db):
    apply("""
        workflow: permits
        agent_roles:
          - role_id: router
            owned_units: [classify]
            owned_branches:
              - {node_id: routing, condition_id: to-clerk}
              - {node_id: routing, condition_id: to-engineer}
            hitl_handoffs:
              - {handoff_id: route, payload_to_human: [id], resume_branch: routing,
                 sla_ref: Leads - 1 h}
    """)
    bot, reviewer = make_agent("bot", "permits", ["router"]), make_user("l@example.org", "leads")
    candidates = [{"outcome": "to-clerk"}, {"outcome": "to-engineer"}]
    handoff = opened(bot, "route", {"id": 1}, candidates=candidates)
    with pytest.raises(Invalid, match="Choose one of: to-clerk, to-engineer"):
        decide(reviewer, handoff)
    with pytest.raises(Invalid, match="stands for “To clerk”"):
        decide(reviewer, handoff, condition="to-engineer", candidate=0)
    decide(reviewer, handoff, condition="to-engineer", candidate=1)
    answer = api(bot).post(f"/handoffs/{handoff.id}/resume").data
    assert (answer["resume"]["branch"], answer["resume"]["condition"]) == ("routing", "to-engineer")
    assert answer["decision"]["candidate"] == 1


@pytest.fixture
def proposed(agent, clerk):
    """A write-off of 90 that the clerk has approved at 80."""
    handoff = opened(agent, "write-off", {"amount": 90})
    return decide(clerk, handoff, edits={"amount": 80}, answers=LEDGER, rationale="Fair.")


def test_answers_are_required_to_accept_and_not_to_reject(agent, clerk):
    handoff = opened(agent, "write-off", {"amount": 90})
    for answers in (None, {"ledger": ""}, {"ledger": "other"}):
        with pytest.raises(Invalid, match=r"answers\.ledger"):
            decide(clerk, handoff, answers=answers)
    assert decide(clerk, handoff, "reject", rationale="No.").status == "rejected"


def test_a_second_person_confirms_the_proposal_that_they_saw(api, agent, clerk, teammate, proposed):
    assert (proposed.status, proposed.claimed_by) == ("pending", None)
    assert api(clerk).get("/queue").data["items"] == []
    with pytest.raises(Conflict, match="someone else"):
        decide(clerk, proposed, digest=proposed.digest)
    decide(teammate, proposed, digest=proposed.digest)

    answer = api(agent).post(f"/handoffs/{proposed.id}/resume").data
    assert answer["decision"]["by"] == [clerk.email, teammate.email]
    assert (answer["resume"]["payload"], answer["decision"]["answers"]) == ({"amount": 80}, LEDGER)


def test_a_vote_without_a_digest_stands_for_the_original_payload(clerk, teammate, proposed):
    restarted = decide(teammate, proposed, answers=LEDGER)
    assert (restarted.voters, approved_payload(restarted)) == ([teammate.email], {"amount": 90})
    assert decide(clerk, proposed, answers=LEDGER).status == "accepted"


@pytest.mark.parametrize("change", [{"edits": {"amount": 70}}, {"answers": {"ledger": "warranty"}}])
def test_changing_a_proposal_starts_the_count_again(teammate, proposed, change):
    changed = decide(teammate, proposed, digest=proposed.digest, **change)
    assert (changed.status, changed.voters) == ("pending", [teammate.email])
    assert changed.digest != proposed.digest


def test_one_rejection_ends_a_quorum(api, agent, teammate, proposed):
    decide(teammate, proposed, "reject", rationale="No.", digest=proposed.digest)
    decision = api(agent).get(f"/handoffs/{proposed.id}").data["decision"]
    assert (decision["by"], decision["edits"]) == ([teammate.email], {})


def test_a_voter_who_has_left_no_longer_counts(clerk, teammate, proposed):
    clerk.teams.clear()
    short = decide(teammate, proposed, digest=proposed.digest)
    assert (short.status, short.voters) == ("pending", [teammate.email])
    third = make_user("third@example.org", "finance")
    assert decide(third, short, digest=short.digest).status == "accepted"


def test_a_cancelled_proposal_is_no_decision(api, agent, proposed):
    answer = api(agent).post(f"/handoffs/{proposed.id}/cancel").data
    assert (answer["status"], answer["decision"], answer["proposal"]) == ("cancelled", None, None)
