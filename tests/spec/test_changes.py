import pytest

from roles_app.spec import changes
from tests.spec.specs import compiled, example

DELETE = '      - {tool_id: "delete-*", invocation_rule: blocked}\n'


@pytest.mark.parametrize(
    ("word", "was", "now", "sentences"),
    [
        ("lisbon", "within: 6 h", "within: 360min  # the same", []),
        ("lisbon", "6 h", "90 min", ["In the SLA payroll, within changes from 6 h to 1 h 30 min."]),
        (
            "lisbon",
            "    expire_after: 24 h\n",
            "",
            ["In the SLA payroll, expire after is no longer 24 h."],
        ),
        (
            "lisbon",
            "[total]",
            "[total, memo]",
            ["In the handoff approve-claim, payload changes from [total] to [total, memo]."],
        ),
        (
            "lisbon",
            "[total]",
            "[{name: total, editable: true}]",
            ["In the handoff approve-claim, editable of the field total changes from off to on."],
        ),
        ("stockroom", DELETE, "", ["Removes the tool rule delete-* of the role buyer (blocked)."]),
        (
            "stockroom",
            "fee > 30",
            "fee > 300",
            [
                "In the tool rule book-courier of the role buyer, "
                "ask when changes from 'arguments.fee > 30' to 'arguments.fee > 300'."
            ],
        ),
        (
            "stockroom",
            "  - role_id: controller\n",
            "  - role_id: controller\n  - role_id: clerk\n",
            ["Adds the role clerk."],
        ),
        (
            "release-lead",
            "max_daily: 30",
            "max_daily: 0",
            ["In the delegation of the role release-lead, budget max daily changes from 30 to 0."],
        ),
        (
            "polite-crawling",
            "minute: 20",
            "hour: 20",
            [
                "In the policy polite-crawling of the role researcher, "
                "limits of the rule rule-1 changes from [20 per minute] to [20 per hour]."
            ],
        ),
    ],
    ids=range(10),
)
def test_a_change_is_told_once_in_a_sentence(word, was, now, sentences):
    text = example(word)
    assert was in text
    assert changes(compiled(text), compiled(text.replace(was, now))) == sentences


def test_a_new_workflow_counts_declared_kinds_and_teams_apart_from_reserved_ones():
    sentences = changes(None, compiled(example("tenancy")))
    assert sentences[1:3] == ["1 handoff kind: accept-applicant.", "1 team: lettings."]
    assert "step:sign-lease (for landlord)" in sentences[-1]
