"""An agent's schema labels a tool's arguments and limits edits, and never allows more."""

from decimal import Decimal

import pytest

from handoffs.models import Handoff
from handoffs.queries.documents import page_path
from tests.cast import apply, make_user
from tests.desk.forms import approved, form_of, send, words
from tests.gate.helpers import Bot, ok, vote
from tests.harness import browser_of
from tests.records import recorded

SPEC = """
workflow: files
slas: {desk: {team: desk, within: 60 min}}
agent_roles:
  - role_id: cleaner
    tool_authorities:
      - {tool_id: list, invocation_rule: auto}
      - {tool_id: purge, invocation_rule: human-approval, sla_ref: desk,
         editable: [keep, mode, after, token, hosts, tag]}
"""
SCHEMA = {
    "type": "object",
    "$defs": {"Mode": {"title": "Mode", "enum": ["trash", "shred"], "type": "string"}},
    "properties": {
        "folder": {"type": "string", "title": "Folder", "readOnly": False},
        "keep": {"type": "integer", "title": "Days to keep", "minimum": 1, "maximum": 90},
        "mode": {"$ref": "#/$defs/Mode", "description": "What happens to the files."},
        "after": {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "null"}]},
        "tag": {"type": "string", "pattern": "^(a+)+$"},
    },
}
HIDDEN = "**********"
ARGUMENTS = {
    "folder": "logs",
    "keep": 30,
    "mode": "trash",
    "after": None,
    "tag": "a",
    "token": HIDDEN,
    "hosts": [{"name": "a", "password": HIDDEN}, {"name": "b"}],
}
MASKED = ["token", "hosts.0.password"]


@pytest.fixture
def bot(api):
    apply(SPEC)
    return Bot(api, "files", "cleaner")


@pytest.fixture
def reviewer(bot):
    return make_user("clerk@example.org", "desk")


def asked(bot, arguments=ARGUMENTS, schema=SCHEMA):
    return bot.call("purge", arguments, input_schema=schema, masked=MASKED)["handoff"]


@pytest.mark.parametrize(
    ("edits", "field"),
    [
        ({"keep": Decimal("49.5")}, "keep"),
        ({"keep": 91}, "keep"),
        ({"mode": "burn"}, "mode"),
        ({"after": "tomorrow"}, "after"),
        ({"after": 5}, "after"),
        ({"tag": "a" * 5000 + "!"}, "tag"),
        ({"folder": "home"}, "folder"),
        ({"token": "mine"}, "token"),
        ({"hosts.0.password": "mine"}, "hosts.0.password"),
        ({"hosts": [{"name": "b"}, {"name": "a", "password": HIDDEN}]}, "hosts.0.password"),
    ],
)
def test_an_edit_that_the_tool_or_the_spec_would_refuse_is_refused(
    api, bot, reviewer, edits, field
):
    handoff, desk = asked(bot), api(reviewer)
    refusal = vote(desk, handoff, edits=edits)
    assert refusal.status_code == 422
    assert [error["field"] for error in refusal.data["errors"]] == [f"edits.{field}"]
    fine = {"keep": 90, "mode": "shred", "after": "2027-03-01T09:30:00", "hosts.0.name": "c"}
    assert ok(vote(desk, handoff, edits=fine))["decision"]["edits"] == fine


def test_a_value_that_was_wrong_as_sent_does_not_stop_another_edit(api, bot, reviewer):
    handoff = asked(bot, ARGUMENTS | {"keep": 1200})
    assert vote(api(reviewer), handoff, edits={"keep": 1100}).status_code == 422
    ok(vote(api(reviewer), handoff, edits={"mode": "shred"}))


def test_the_page_has_labels_choices_and_limits_and_refuses_a_bad_edit(bot, reviewer):
    handoff, browser = Handoff.objects.get(id=asked(bot)), browser_of(reviewer)
    page = browser.get(page_path(handoff))
    for text in ("Days to keep (keep)", "at least 1, at most 90", "What happens to the files."):
        assert text in words(page)
    assert '<option value="shred">' in page.text
    assert not {"edits.token", "edits.hosts.0.password", "edits.folder"} & form_of(page).keys()
    refused = send(browser, handoff, {"edits.keep": "49.5"}, outcome="approve")
    assert "Enter a whole number" in words(refused)
    refused = send(browser, handoff, {"edits.keep": "91"}, outcome="approve")
    assert "The tool would refuse this. 91 is greater than the maximum of 90" in words(refused)
    forged = send(browser, handoff, {"edits.token": "mine"}, outcome="approve")
    assert "This is a secret" in words(forged)
    send(browser, handoff, {"edits.keep": "49"}, outcome="approve")
    assert approved(handoff) == ARGUMENTS | {"keep": 49}


DOUBLING = {
    "$ref": "#/$defs/0",
    "$defs": {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 8} for n in range(40)}
    | {"40": {}},
}


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"input_schema": {"$ref": "other.json#/a"}}, "input_schema"),
        ({"input_schema": {"$ref": "#/$defs/missing"}}, "input_schema"),
        ({"input_schema": {"properties": {"keep": {"title": 5}}}}, "input_schema"),
        ({"input_schema": {"type": "whole"}}, "input_schema"),
        ({"input_schema": {"pattern": 5, "anyOf": []}}, "input_schema"),
        ({"input_schema": {"description": "x" * 70_000}}, "input_schema"),
        ({"input_schema": DOUBLING}, "input_schema"),
        ({"input_schema": SCHEMA, "arguments": {"rows": [0] * 50_000}}, "input_schema"),
        ({"masked": ["nothing"]}, "masked.0"),
    ],
)
def test_a_bad_or_costly_schema_is_refused_before_anyone_is_asked(bot, fields, field):
    refusal = bot.send("/tool-calls", **{"tool": "purge", "arguments": ARGUMENTS} | fields)
    assert (refusal.status_code, refusal.data["errors"][0]["field"]) == (422, field)
    assert not Handoff.objects.exists()


def test_a_schema_that_refers_to_itself_or_needs_backtracking_still_opens(api, bot, reviewer):
    parts = {"hosts": {"$ref": "#"}, "tag": {"pattern": "^(?!b)"}, "keep": {"maximum": 40}}
    handoff = asked(bot, schema={"properties": parts})
    assert vote(api(reviewer), handoff, edits={"keep": 41}).status_code == 422
    ok(vote(api(reviewer), handoff, edits={"tag": "b"}))


def test_an_allowed_call_does_not_store_its_schema(bot):
    assert bot.call("list", input_schema=SCHEMA)["verdict"] == "allow"
    assert "Days to keep" not in recorded()[0].request
