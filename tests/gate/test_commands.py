"""apply, verify and replay."""

import json

import pytest

from handoffs.models import Event, Version
from roles_app import spec
from roles_app.gate import tools
from roles_app.gate.verifying import probes
from roles_app.queries.replay import replay
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, later, ok, vote
from tests.harness import handrail

SHOP = """
workflow: shop
agent_roles:
  - role_id: seller
    owned_units: [quote, sell]
    edges: [{to: packer}]
    tool_authorities:
      - {tool_id: search, invocation_rule: auto}
      - {tool_id: pay, invocation_rule: human-approval, ask_when: "arguments.amount > 100"}
      - {tool_id: "admin_*", invocation_rule: blocked}
    hitl_handoffs:
      - {handoff_id: big-sale, step: quote, trigger: total > 500, payload_to_human: [total],
         resume_branch: sell, sla_ref: Sales - 1 h}
  - role_id: packer
    owned_units: [pack]
"""


def compiled(text):
    report = spec.load(text.encode(), name="shop")
    assert report.ok, report.errors
    return report.spec


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "shop.yaml"
    path.write_text(SHOP)
    return path


def test_apply_says_what_it_did_and_stores_a_version_only_for_a_change(transactional_db, file):
    first = handrail("apply", file)
    assert "Made a new workflow, shop" in first.stdout
    assert "The team sales has no members" in first.stderr
    make_user("seller@example.org", "sales")
    file.write_text(SHOP + "# A comment\n")
    again = handrail("apply", file)
    assert "unchanged" in again.stdout
    assert "no members" not in again.stderr
    file.write_text(SHOP.replace("search", "browse"))
    assert "browse" in handrail("apply", file).stdout
    assert Version.objects.count() == 2


def test_apply_stores_nothing_that_has_errors_or_is_too_large(transactional_db, file):
    large = handrail("apply", file, env={"HANDRAIL_MAX_BODY_BYTES": 100}, check=False)
    file.write_text(SHOP.replace("blocked", "blokced"))
    misspelt = handrail("apply", file, check=False)
    assert (large.returncode, misspelt.returncode) == (1, 1)
    assert "100 bytes" in large.stderr
    assert "shop.yaml:10: error" in misspelt.stderr
    assert not Version.objects.exists()


def test_verify_reports_each_forbidden_thing_and_records_nothing(transactional_db):
    apply(SHOP)
    events = Event.objects.count()
    lines = {" ".join(line.split()) for line in handrail("verify", "shop").stdout.splitlines()}
    assert lines >= {
        "denied seller blocked tool admin_anything",
        "denied packer unlisted tool pay",
        "denied seller unowned step pack",
        "denied packer missing edge seller",
    }
    assert "denied seller missing edge packer" not in lines
    assert Event.objects.count() == events
    assert "no workflow 'shpo'" in handrail("verify", "shpo", check=False).stderr


def test_verify_notices_a_gate_that_lets_something_through(monkeypatch):
    monkeypatch.setattr(tools, "_unheld", lambda *_: None)
    failed = {probe.what for probe in probes(compiled(SHOP)) if not probe.held}
    assert failed == {"blocked tool", "unlisted tool"}


@pytest.fixture
def traffic(api):
    apply(SHOP)
    bot = Bot(api, "shop", "seller")
    for amount in (10, 60, 70, 200):
        bot.call("pay", {"amount": amount})
    for tool in ("search", "search", "search", "browse"):
        bot.call(tool)
    bot.take("quote", {"total": 300}, run_id="small")
    bot.take("quote", {"total": 900})
    bot.step("sell")
    ok(vote(api(make_user("seller@example.org", "sales")), bot.ask("big-sale", {"total": 900})))
    bot.step("sell")
    bot.delegate("packer")
    bot.delegate("packer")


LIMITED = """    policies:
      - {id: slow, type: rate_limit,
         rules: [{target: {pattern: search, attributes: {max_per_hour: 2}}}]}
    delegation: {budget: {max_concurrent: 1}}
    edges:"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", set()),
        ("> 100", "> 50", {("pay", "allow", "pending", 2)}),
        ("> 100", "> 500", {("pay", "pending", "allow", 1)}),
        ("search", "browse", {("search", "allow", "deny", 3), ("browse", "deny", "allow", 1)}),
        ("> 500", "> 200", {("quote", "owes nothing", "owes big-sale", 1)}),
        ("    edges: [{to: packer}]\n", "", {("packer", "allow", "deny", 2)}),
        ("    edges:", LIMITED, {("search", "allow", "deny", 1), ("packer", "allow", "deny", 1)}),
    ],
)
def test_a_replay_finds_just_the_verdicts_that_would_change(traffic, old, new, expected):
    found = replay(compiled(SHOP.replace(old, new)))
    assert found.replayed == 14
    assert {(c.name, c.before, c.after, c.count) for c in found.changes} == expected


@pytest.mark.parametrize(
    ("budget", "denied"),
    [("max_concurrent: 1", 0), ("max_daily: 2", 1), ("max_tokens: 10", 2), ("max_cost: 4", 1)],
)
def test_a_replay_fills_and_frees_each_budget_as_time_passes(api, budget, denied):
    apply(SHOP)
    seller, packer = Bot(api, "shop", "seller"), Bot(api, "shop", "packer")
    for hours in (0, 1, 2, 30):
        with later(hours=hours):
            work = seller.delegate("packer")
            ok(packer.answer(work, "deliverable", deliverable="Packed", tokens=10, cost=2))
    limited = SHOP.replace("    edges:", f"    delegation: {{budget: {{{budget}}}}}\n    edges:")
    assert replay(compiled(limited)).changed == denied


def test_the_replay_command_applies_nothing(transactional_db, traffic, file):
    file.write_text(SHOP.replace("> 100", "> 50"))
    assert "seller, tool pay: allow -> pending (2 calls)" in handrail("replay", file).stdout
    assert json.loads(handrail("replay", file, "--json", "--limit", 3).stdout)["changed"] == 0
    assert Version.objects.count() == 1
