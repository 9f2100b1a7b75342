"""Only a recorded upgrade changes what a stored version means."""

import pytest
from msgspec.structs import replace

from handoffs.domain.errors import Conflict
from handoffs.models import Event, Kind, Version
from handoffs.queries.kinds import kinds_of, rules_by_id, rules_of
from roles_app.actions.upgrading import upgrade_versions
from roles_app.queries.specs import applied, spec_of
from roles_app.spec import loading, storing
from tests.cast import REFUNDS, apply, decide, opened
from tests.gate.helpers import Bot
from tests.upgrade.stored import store_source


def restart():
    for cached in (applied, kinds_of, rules_by_id):
        cached.cache_clear()


@pytest.fixture
def new_compiler(refunds, monkeypatch):
    """After the refunds spec was applied, a compiler comes that wants two people for everything."""
    compile_spec = loading.compile_spec

    def stricter(*arguments):
        spec = compile_spec(*arguments)
        return replace(spec, kinds=tuple(replace(kind, approvals=2) for kind in spec.kinds))

    def install(*, formats_ahead):
        monkeypatch.setattr(loading, "compile_spec", stricter)
        monkeypatch.setattr(storing, "FORMAT", storing.FORMAT + formats_ahead)
        restart()

    return install


def test_another_compiler_alone_changes_no_stored_version(refunds, new_compiler, agent, clerk):
    before = spec_of(refunds.id)
    new_compiler(formats_ahead=0)
    assert upgrade_versions() == []
    assert spec_of(refunds.id) == before
    assert decide(clerk, opened(agent)).status == "accepted"


def test_an_upgrade_is_recorded_once_and_binds_old_and_new_handoffs(
    refunds, new_compiler, agent, clerk, teammate
):
    pending, old_kinds, old_format = opened(agent), list(Kind.objects.values()), storing.FORMAT
    new_compiler(formats_ahead=1)
    assert [upgrade_versions(), upgrade_versions()] == [["version 1 of refunds"], []]

    event = Event.objects.get(type="spec.upgraded")
    assert (event.actor, event.subject) == ("system", "workflow:refunds")
    assert event.data == {
        "version": 1,
        "from_format": old_format,
        "to_format": old_format + 1,
        "digest": spec_of(refunds.id).digest,
        "new_teams": [],
    }
    assert event.data["digest"] != refunds.digest
    assert list(Kind.objects.filter(format=old_format).values()) == old_kinds
    for handoff in (pending, opened(agent)):
        assert rules_of(handoff) in spec_of(refunds.id).kinds
        statuses = [decide(person, handoff).status for person in (clerk, teammate)]
        assert statuses == ["pending", "accepted"]


def test_the_same_file_makes_no_new_version_after_an_upgrade(refunds, new_compiler):
    new_compiler(formats_ahead=1)
    upgrade_versions()
    assert apply(REFUNDS) == refunds


def test_specs_in_a_newer_format_are_refused(refunds, monkeypatch):
    monkeypatch.setattr(storing, "FORMAT", storing.FORMAT - 1)
    with pytest.raises(Conflict, match="newer Handrail"):
        upgrade_versions()


def test_a_version_that_cannot_be_read_stops_the_upgrade_and_is_named(db):
    with pytest.raises(Conflict, match="cannot read version 1 of broken"):
        store_source("broken", "not a spec")
    assert not Version.objects.get().compiled.exists()


@pytest.mark.parametrize("value", ["1e5000", "0.10", "1e0", "{1: [null, 2027-01-01]}", "9" * 400])
def test_any_value_that_a_spec_can_hold_is_read_back(db, value):
    text = f"agent_roles: [{{role_id: a, metadata: {{value: {value}}}}}]"
    assert spec_of(store_source("odd", text).id) == loading.restore(text, name="odd")


def test_an_allow_that_the_release_ignored_lifts_no_limit_until_the_file_is_applied_again(api):
    text = """
workflow: mail
agent_roles:
  - role_id: sender
    tool_authorities: [{tool_id: "send-*", invocation_rule: auto}]
    policies:
      - id: few
        type: rate_limit
        rules:
          - {action: allow, target: {pattern: send-text}}
          - target: {attributes: {max_per_day: 1}}
"""
    store_source("mail", text)
    sender = Bot(api, "mail", "sender")
    assert [sender.call("send-text")["code"] for _ in range(2)] == ["allowed", "limit"]
    assert apply(text).number == 2
    assert sender.call("send-text")["code"] == "allowed"
