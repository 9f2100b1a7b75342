"""The entries are held to the hashes and verdicts in the audit log."""

import pytest
from django.db import transaction

from handoffs import clock
from handoffs.audit import erasure
from handoffs.domain.callers import SYSTEM
from roles_app.models import Entry
from roles_app.queries.integrity import entry_faults
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, vote
from tests.gate.test_steps import CLAIMS, assessed

TOOLS = """    tool_authorities:
      - {tool_id: search, invocation_rule: confirm, confirmed_by: checker}
      - {tool_id: wire, invocation_rule: human-approval}
    hitl_handoffs:"""


@pytest.fixture
def wired(api):
    """Fills a run, and returns the handoff of its tool approval."""
    apply(CLAIMS.replace("    hitl_handoffs:", TOOLS) + "  - {role_id: checker}\n")
    bot, desk = Bot(api, "claims", "handler"), api(make_user("clerk@example.org", "finance"))
    ok(vote(desk, assessed(bot)))
    bot.take("pay")
    ok(vote(desk, bot.ask("step:close", {}), "done"))
    bot.call("unlisted")
    search, supervisor = bot.call("search", {"q": "café"}), Bot(api, "claims", "checker")
    ok(supervisor.post(f"/tool-calls/{search['id']}/confirmation", {"confirmed": True}))
    for worked in (False, True):
        ok(bot.post(f"/tool-calls/{search['id']}/result", {"ok": worked}))
    handoff = bot.call("wire")["handoff"]
    ok(vote(desk, handoff, "reject"))
    return handoff


def faults():
    with transaction.atomic():
        return list(entry_faults())


def test_each_change_to_an_entry_is_found(wired):
    assert faults() == []
    for subject, change in [
        ("search", {"request": "{}"}),
        ("search", {"result": '{"ok":false,"detail":null}'}),
        ("search", {"result": None}),
        ("search", {"request": None, "result": None, "salt": ""}),
        ("search", {"run_id": "other"}),
        ("search", {"role": "auditor"}),
        ("unlisted", {"verdict": "allow"}),
        ("unlisted", {"subject": "another"}),
        ("unlisted", {"coined": False}),
        ("search", {"subject": "wire"}),
        ("search", {"coined": True}),
        ("close", {"code": "rejected"}),
        ("assess", {"owes": []}),
        ("assess", {"branch": None}),
        ("pay", {"gate": None}),
    ]:
        entry = Entry.objects.exclude(type="confirmation").get(subject=subject)
        Entry.objects.filter(id=entry.id).update(**change)
        assert [str(entry.id) in fault for fault in faults()] == [True], change
        entry.save()


def test_a_removed_and_an_inserted_entry_are_found(wired):
    Entry.objects.filter(subject="unlisted").update(id=clock.new_id())
    assert sorted(fault.split()[5][:7] for fault in faults()) == ["inserte", "removed"]


@pytest.mark.parametrize("way", ["handoff", "run", "age"])
def test_erasure_is_no_fault(wired, way):
    why = {"actor": SYSTEM, "reason": "On request"}
    if way == "handoff":
        erasure.erase_handoffs([Entry.objects.get(handoff=wired).handoff_id], **why)
    elif way == "run":
        erasure.erase_run("claims", "r", **why)
    else:
        erasure.erase_before(clock.now(), **why)
    assert Entry.objects.filter(request=None).exists()
    assert faults() == []
