import pytest

from roles_app.spec import changes
from tests.spec.specs import compiled, example, role

DELETE = '      - {tool_id: "delete-*", invocation_rule: blocked}\n'


@pytest.mark.parametrize(
    ("word", "was", "now", "sentences"),
    [
        ("lisbon", "within: 6 h", "within: 360min  # the same", []),
        ("lisbon", "6 h", "90 min", ["In the SLA payroll, within changed from 6 h to 1 h 30 min."]),
        (
            "lisbon",
            "    expire_after: 24 h\n",
            "",
            ["The SLA payroll no longer has expire after 24 h."],
        ),
        (
            "lisbon",
            "[total]",
            "[total, memo]",
            ["In the handoff approve-claim, payload changed from [total] to [total, memo]."],
        ),
        (
            "lisbon",
            "[total]",
            "[{name: total, editable: true}]",
            ["In the handoff approve-claim, editable of the field total changed from off to on."],
        ),
        ("stockroom", DELETE, "", ["Removes the tool rule delete-* of the role buyer (blocked)."]),
        (
            "stockroom",
            "fee > 30",
            "fee > 300",
            [
                "In the tool rule book-courier of the role buyer, "
                "ask when changed from 'arguments.fee > 30' to 'arguments.fee > 300'."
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
            ["In the delegation of the role release-lead, budget max daily changed from 30 to 0."],
        ),
        (
            "polite-crawling",
            "minute: 20",
            "hour: 20",
            [
                "In the policy polite-crawling of the role researcher, "
                "limits of the rule rule-1 changed from [20 per minute] to [20 per hour]."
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


def test_a_change_deep_in_a_long_value_is_shown():
    before, after = (
        compiled(role(f"instructions: {'Read on. ' * 50}{word} send mail.{' Read on.' * 50}"))
        for word in ("Never", "Always")
    )
    (sentence,) = changes(before, after)
    assert "Never send mail" in sentence
    assert "Always send mail" in sentence
    assert len(sentence) < 320


def test_changed_hours_name_their_day():
    text = example("lisbon")
    assert changes(compiled(text), compiled(text.replace('13:00"]}', '12:00"]}'))) == [
        "In the calendar lisbon, fri hours changed from 09:00-13:00 to 09:00-12:00."
    ]
