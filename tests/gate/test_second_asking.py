"""An answer that needed no person is no way round a person who has since had, or got, a say."""

import pytest

from handoffs.actions.sweeping import sweep
from tests.cast import apply
from tests.gate.helpers import Bot, later, ok, ruling, vote

SPEC = """
workflow: news
slas: {editors: {team: clerks, within: 1 h, expire_after: 1 h}}
steps: [{id: write, next: [draft]}, {id: draft, irreversible: false}]
agent_roles:
  - role_id: writer
    owned_units: [write, draft]
    tool_authorities: [{tool_id: save, invocation_rule: confirm}]
    delegation: {rules: [{id: proofs, target_roles: [reader], autonomous: true}]}
    hitl_handoffs:
      - handoff_id: review
        step: write
        trigger: words > 100
        payload_to_human: [issue, words]
        resume_branch: draft
        sla_ref: editors
        on_expiry: approve
  - role_id: reader
"""
LONG = {"issue": 1, "words": 500}


@pytest.fixture
def writer(api, settings):
    settings.GRACE_SECONDS = 0
    apply(SPEC)
    return Bot(api, "news", "writer")


@pytest.mark.parametrize(("issue", "status"), [(1, "expired"), (2, "accepted")])
@pytest.mark.parametrize("by_call", [False, True])
def test_a_rejection_takes_the_fallback_from_its_case(writer, approver, by_call, issue, status):
    writer.take("write", LONG)
    first = {"issue": issue, "words": 499}
    asked = writer.call("save", first)["handoff"] if by_call else writer.ask("review", first)
    ok(vote(approver, asked, "reject"))
    id = writer.ask("review", LONG)
    with later(hours=3):
        sweep()
        assert ok(writer.resume(id))["status"] == status


def test_an_unused_fallback_gives_way_to_a_rejection(writer, approver):
    with later(hours=-3):
        writer.take("write", LONG)
        fell_back = writer.ask("review", LONG)
    sweep()
    ok(vote(approver, writer.ask("review", LONG), "reject"))
    assert writer.step("draft", LONG)["verdict"] == "deny"
    assert writer.call("save", LONG)["verdict"] == "pending"
    ok(writer.resume(fell_back), 202)


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [(("autonomous: true", "autonomous: false"), "deny"), (("words > 100", "words > 9"), "allow")],
)
def test_a_delegation_is_judged_again_at_a_retry_and_a_resume(api, writer, edit, verdict):
    given = writer.delegate("reader", key="once")
    apply(SPEC.replace(*edit))
    for _ in range(2):
        assert ruling(writer.delegate("reader", key="once"))[0] == verdict
        assert ruling(ok(writer.answer(given, "resume")))[0] == verdict
        Bot(api, "news", "reader").lease()


def test_a_void_that_a_withdrawal_caused_does_not_blame_a_new_version(writer, approver):
    apply(SPEC.replace("confirm}", "human-approval, sla_ref: Clerks - 1 h}"))
    writer.take("write", LONG)
    ok(vote(approver, review := writer.ask("review", LONG)))
    ok(vote(approver, call := writer.call("save", LONG)["handoff"]))
    ok(approver.post(f"/handoffs/{review}/withdraw", {"reason": "Too soon"}))
    assert ok(writer.resume(call), 409)["detail"].startswith("As things now stand")
