import pytest

from roles_app.spec import load
from roles_app.spec.model.autonomy import Plan
from tests.autonomy.airline import AIRLINE


@pytest.mark.parametrize(("after", "limit", "worst"), [(21, 0.0499, 0.29), (110, 0.0099, 0.075)])
def test_the_limits_are_those_of_dodges_tables(after, limit, worst):
    plan = Plan(after=after, sample=0.1)
    assert (plan.outgoing_limit, plan.worst_limit) == pytest.approx((limit, worst), rel=0.01)


def test_the_limit_is_said_in_plain_words_with_what_it_assumes():
    steady, worse, _ = Plan(after=100, sample=0.1).limits
    assert "1 call in 90 is both wrong and unreviewed, if reviewers" in steady
    assert "1 call in 12" in worse


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("add-bags, effect: write", "add-bags, effect: irreversible", "bad-autonomy"),
        ("  - {id: add-bags, effect: write}\n", "", "bad-autonomy"),
        ("tool_id: add-bags", "tool_id: add-*", "bad-autonomy"),
        ("editable: [bags]", "approvals: 2", "bad-autonomy"),
        ("editable: [size]", "approvals: 2", "bad-grants"),
        ("save, effect: write", "save, effect: irreversible", "bad-grants"),
        ("any: [content]", "any: [size]", "bad-grants"),
        ("{id: rebook, irreversible: false}", "{id: rebook}", "bad-autonomy"),
        ("resume_branch: rebook", "resume_branch: rebook\n        trigger: always", "bad-autonomy"),
        ("resume_branch: rebook", "resume_branch: rebook\n        answers: [why]", "bad-autonomy"),
        ("when: arguments.bags <= 3", "when: booking < 50", "unknown-name"),
        ("after: 3, sample: 10%", "after: 3, sample: 0%", "bad-value"),
        ("after: 3, sample: 10%", "after: 3, sample: 10", "bad-value"),
        ("after: 3,", "after: 0,", "bad-value"),
        ("of: arguments.amount", "of: amount", "bad-value"),
        ("per: day", "per: week", "bad-value"),
        ("value: 300", "value: -1", "bad-value"),
    ],
)
def test_check_refuses(old, new, code):
    assert load(AIRLINE.encode(), name="x").ok
    assert code in [e.code for e in load(AIRLINE.replace(old, new).encode(), name="x").errors]


@pytest.mark.parametrize(
    ("after", "sample", "words"),
    [
        (1, 0.1, ["until one is approved", "about 52 calls in 100 are", "about 82 calls in 100."]),
        (5, 0.25, ["until 5 in a row are", "about 11 calls in 100 are", "about 34 calls in 100."]),
        (3, 0.0001, ["about 84 calls in 100 are", "rises to nearly every call."]),
    ],
)
def test_a_weak_plan_gives_limits_that_can_be_compared(after, sample, words):
    plan = Plan(after=after, sample=sample)
    assert [each for each in words if each not in " ".join((plan.terms, *plan.limits))] == []


@pytest.mark.parametrize(("name", "warned"), [("fee", 0), ("payload.fee", 1), ("fees", 1)])
def test_check_warns_of_a_plan_on_a_field_that_its_handoff_lacks(name, warned):
    spec = AIRLINE.replace("when: fee <", f"when: {name} <")
    assert [w.code for w in load(spec.encode(), name="x").warnings].count("unknown-name") == warned


@pytest.mark.parametrize(("condition", "idle"), [("", 1), (", ask_when: arguments.bags > 2", 0)])
def test_check_warns_of_a_plan_that_another_rule_always_overrides(condition, idle):
    wider = f"      - {{tool_id: add-*, invocation_rule: human-approval{condition}}}\n"
    spec = AIRLINE.replace("      - tool_id: save\n", wider + "      - tool_id: save\n")
    assert [w.code for w in load(spec.encode(), name="x").warnings].count("idle-rule") == idle


@pytest.mark.parametrize(
    ("old", "new", "errors"),
    [
        ("of: arguments.amount", "of: facts.amount", ["unknown-name"]),
        ("by: arguments.user_id", "by: facts.user_id", ["unknown-name"]),
        ("by: arguments.user_id", "by: facts.region", []),
    ],
)
def test_check_refuses_a_cap_that_would_not_see_an_edit(old, new, errors):
    assert [e.code for e in load(AIRLINE.replace(old, new).encode(), name="x").errors] == errors
