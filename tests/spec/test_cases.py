"""`check --cases`, which needs no server."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from roles_app.gate.cases import run_cases
from roles_app.site.commands.check import command
from tests.spec.specs import compiled, handoff

EXAMPLES = Path(__file__).parents[2] / "examples"
SPEC = """
workflow: shop
agent_roles:
  - role_id: seller
    tool_authorities:
      - {tool_id: look, invocation_rule: auto}
      - tool_id: refund
        invocation_rule: human-approval
        ask_when: arguments.amount > 10
        deny_when: arguments.amount > 1000
        sla_ref: Night Desk - 1 h
    hitl_handoffs:
      - handoff_id: discount
        payload_to_human: [percent]
        resume_branch: give
        stages:
          - {id: clerk, sla_ref: Clerks - 1 h}
          - {id: lead, when: percent > 20, sla_ref: Leads - 1 h}
"""
REFUND = "- {name: a refund, tool: refund, arguments: {amount: 10.01}, expect: %s}\n"


@pytest.fixture
def check(tmp_path):
    def run(cases, *options):
        (tmp_path / "spec.yaml").write_text(SPEC)
        (tmp_path / "cases.yaml").write_bytes(cases.encode())
        files = [str(tmp_path / "spec.yaml"), "--cases", str(tmp_path / "cases.yaml")]
        return CliRunner().invoke(command, [*files, *options])

    return run


def test_the_airlines_cases_hold():
    files = [EXAMPLES / "airline-desk.yaml", "--cases", EXAMPLES / "cases/airline-desk.yaml"]
    result = CliRunner().invoke(command, list(map(str, files)))
    assert (result.exit_code, "5 cases, none missed" in result.output) == (0, True)


@pytest.mark.parametrize(
    ("expect", "miss"),
    [
        ("{verdict: pending, code: needs_approval, teams: [night-desk]}", None),
        ("{teams: [Night Desk]}", None),
        ("{teams: Night Desk}", None),
        ("{teams: Clerks}", "teams is [night-desk], not [clerks]"),
        ("{verdict: allow}", "verdict is pending, not allow"),
        ("{code: allowed}", "code is needs_approval, not allowed"),
        ("{teams: []}", "teams is [night-desk], not []"),
    ],
)
def test_a_miss_is_named_and_exits_1(check, expect, miss):
    result = check(REFUND % expect)
    assert result.exit_code == bool(miss)
    assert (f"cases.yaml:1: miss: a refund: {miss}." in result.output) == bool(miss)


def test_a_handoffs_teams_count_in_order_and_a_bad_payload_is_a_denial(check):
    case = "- {name: n, kind: discount, payload: %s, expect: %s}\n"
    cases = [
        ("{percent: 30}", "{verdict: pending, teams: [clerks, leads]}"),
        ("{percent: 30}", "{teams: [leads, clerks]}"),
        ("{percent: half}", "{verdict: deny, code: unevaluable}"),
        ("{}", "{verdict: deny, code: invalid}"),
    ]
    answer = json.loads(check("".join(case % each for each in cases), "--json").output)
    assert [bool(each["misses"]) for each in answer["cases"]] == [False, True, False, False]
    assert answer["ok"] is False


def test_it_lists_what_no_case_reaches(check):
    cases = REFUND % "{verdict: pending}"
    cases += "- {name: n, kind: discount, payload: {percent: 5}, expect: {teams: [clerks]}}"
    assert set(json.loads(check(cases, "--json").output)["unreached"]) == {
        "seller: handoff discount, stage lead",
        "seller: tool look",
        "seller: tool refund, deny_when",
    }


def test_a_file_saved_on_windows_reads_the_same(check):
    clean = REFUND % "{verdict: pending}" * 2
    assert check("\ufeff" + clean.replace("\n", "\r\n")).output == check(clean).output


@pytest.mark.parametrize(
    ("cases", "said"),
    [
        ("[]", "at least one case"),
        ("name: no list", "at least one case"),
        ("- just words", "A case"),
        (REFUND % "{}", "`expect` needs"),
        (REFUND % "{verdikt: deny}", "expect.verdikt"),
        (REFUND % "{verdict: deny, verdict: pending}", "verdict"),
        ("- {name: n, role: seler, tool: x, expect: {verdict: deny}}", "must be one of: seller"),
        ("- {name: n, role: seler, kind: discount, expect: {code: x}}", "must be one of: seller"),
        ("- {name: n, kind: discont, expect: {verdict: deny}}", "must be one of: discount"),
        ("- {name: n, tool: x, argument: {}, expect: {verdict: deny}}", "argument"),
    ],
)
def test_a_case_that_could_test_nothing_is_an_error(check, cases, said):
    result = check(cases)
    assert (result.exit_code, "Error:" in result.output, said in result.output) == (1, True, True)


def test_a_case_waits_for_an_owed_handoff_as_the_first_call_of_a_run_would():
    keys = "owned_units: [route]\ntool_authorities: [{tool_id: write, invocation_rule: confirm}]"
    spec = compiled(handoff("trigger: band in {low, unknown}", keys=keys))
    cases = [
        {"name": "a call", "tool": "write", "facts": facts, "expect": {"verdict": "allow"}}
        for facts in ({}, {"band": "low"}, {"band": "high"})
    ]
    results = run_cases(spec, json.dumps(cases).encode())
    assert [bool(result.misses) for result in results] == [True, True, False]


@pytest.mark.parametrize(
    ("arguments", "verdict", "key"),
    [("{amount: 5,000}", "allow", "000"), ("{amount:5}", "deny", "amount:5")],
)
def test_a_slip_inside_braces_is_named_and_does_not_pass(check, arguments, verdict, key):
    result = check(
        f"- {{name: a, tool: refund, arguments: {arguments}, expect: {{verdict: {verdict}}}}}"
    )
    assert (result.exit_code, f"'{key}' has no value" in result.output) == (1, True)


def test_a_null_that_is_written_out_is_a_value(check):
    case = "- {name: a, tool: look, arguments: {a: null, b: ''}, expect: {verdict: allow}}"
    assert check(case).exit_code == 0
