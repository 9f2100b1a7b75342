"""What an agent has stated still counts if it starts the step again, or spells a name otherwise."""

import pytest

from roles_app.gate import judge
from roles_app.gate.access import may_be_within
from roles_app.gate.requests import ToolCall
from roles_app.queries.replay import replay
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, ruling, vote
from tests.spec.specs import compiled

CLAIMS = """
workflow: claims
steps: [{id: assess, next: [pay]}, {id: pay}]
agent_roles:
  - role_id: payer
    owned_units: [assess, pay]
    tool_authorities: [{tool_id: book, invocation_rule: confirm}]
    hitl_handoffs:
      - handoff_id: check
        step: assess
        trigger: amount > 500
        payload_to_human: [amount]
        resume_branch: pay
        stages:
          - {id: clerk, otherwise: true, sla_ref: Clerks - 1 h}
          - {id: board, when: amount > 5000, sla_ref: Board - 1 h}
"""
FILES = """
workflow: files
agent_roles:
  - role_id: editor
    tool_authorities: [{tool_id: file, invocation_rule: confirm}]
    read_only_sources: ["*"]
    write_targets: ["docs/*", "./notes/*", "https://example.org/*"]
    policies:
      - id: private
        type: data_access
        rules:
          - {action: allow, target: {pattern: "public/*"}}
          - {action: deny, target: {pattern: "keys/*"}}
"""


@pytest.fixture
def payer(api):
    apply(CLAIMS)
    return Bot(api, "claims", "payer")


def test_a_step_that_fired_a_trigger_and_was_begun_again_with_no_result_still_owes(api, payer):
    assert payer.step("assess", {"amount": 900})["owes"] == []
    assert payer.take("assess", {"amount": 20}) == []
    assert ruling(payer.step("pay")) == ("deny", "handoff_owed")
    assert problem(payer.complete()) == (409, "work_open")
    call = payer.call("book")
    assert ok(payer.get(f"/handoffs/{call['handoff']}"))["teams"] == ["clerks"]
    clerk = api(make_user("clerk@example.org", "clerks"))
    ok(vote(clerk, payer.ask("check", {"amount": 900})))
    assert ruling(payer.step("pay", {"amount": 900})) == ("allow", "gate_opened")


def test_a_step_that_fired_nothing_may_be_begun_again_with_no_result(payer):
    for facts in ({}, {"amount": 20}):
        assert payer.step("assess", facts)["verdict"] == "allow"
    assert payer.take("assess", {"amount": 30}) == []
    assert payer.call("book")["verdict"] == "allow"
    assert ruling(payer.step("pay")) == ("allow", "allowed")


@pytest.mark.parametrize("name", ["Amount", "amount "])
def test_a_fact_in_another_spelling_is_not_hidden_by_an_earlier_one(payer, name):
    assert payer.take("assess", {"amount": 20, name: 9000}, run_id="both") == ["check"]
    assert payer.take("assess", {"amount": 20}) == []
    assert ruling(payer.step("pay", {name: 9000})) == ("deny", "gate_shut")
    assert payer.call("book", facts={name: 9000})["verdict"] == "pending"
    assert payer.take("pay", {name: 9000}) == ["check"]


ENCODED = ("docs/%2e%2E/etc", "docs/..%2fetc", "docs/%252e%252e/etc", "docs/a%2fb/../../etc")


@pytest.mark.parametrize("pattern", ["/etc", "/etc/", "/etc/*"])
def test_a_restriction_on_a_place_covers_what_is_under_it(pattern):
    for name in ("/etc", "/etc/", "/etc/ssh/key", "//etc/passwd", "/tmp/%2e%2e/etc/passwd"):
        assert may_be_within(pattern, name), name
    assert may_be_within(pattern, "file:///etc/passwd")
    assert not any(may_be_within(pattern, name) for name in ("/etcetera", "/", "/tmp/etc/a"))


def test_a_write_glob_does_not_lift_what_is_under_a_read_only_source():
    role = "{role_id: a, read_only_sources: [data/ref/], write_targets: [data/*, data/ref/new/*]"
    spec = compiled(
        f"workflow: w\nagent_roles: [{role}, tool_authorities: [{{tool_id: t, "
        "invocation_rule: confirm}]}]"
    )
    names = ("data/ref/a", "data/a", "data/ref/new/a")
    verdicts = [judge(spec, "a", ToolCall(tool="t", writes=[name])).verdict for name in names]
    assert verdicts == ["deny", "allow", "allow"]


def test_a_path_counts_as_the_place_that_it_leads_to(api):
    apply(FILES)
    editor = Bot(api, "files", "editor")
    for name in ("./keys/a", "docs/../keys/a", "public/../keys/a", "keys\\a", "%6beys/a"):
        assert ruling(editor.call("file", reads=[name])) == ("deny", "policy"), name
    for name in ("docs/../etc/passwd", "docs/..", "docs/..\\etc", *ENCODED):
        assert ruling(editor.call("file", writes=[name])) == ("deny", "target"), name
    for name in (
        "docs/",
        "docs/a/../b",
        "docs/a..b",
        "./notes/a",
        "docs/a%20b",
        "https://example.org/a",
    ):
        assert editor.call("file", writes=[name])["verdict"] == "allow", name


def test_a_replay_holds_a_call_to_what_its_run_owed_at_the_time(api, payer):
    def changes(old, new):
        found = replay(compiled(CLAIMS.replace(old, new))).changes
        return [(c.before, c.after, c.count) for c in found if c.type == "tool"]

    assert payer.call("book", facts={"amount": 200})["verdict"] == "allow"
    assert payer.take("assess", {"amount": 900}) == ["check"]
    assert payer.call("book")["verdict"] == "pending"
    ok(vote(api(make_user("clerk@example.org", "clerks")), payer.ask("check", {"amount": 900})))
    assert payer.call("book")["verdict"] == "allow"
    assert changes("", "") == []
    assert changes("rule: confirm", "rule: auto") == [("pending", "allow", 1)]
    assert changes("amount > 500\n", "amount > 100\n") == [("allow", "pending", 1)]
    assert changes("Clerks", "Leads") == [("asks clerks", "asks leads", 1)]
