from random import Random

import jsonschema_rs
import pytest

from handoffs.domain.kinds import Field
from handoffs.domain.payloads import field_errors
from roles_app.conduct.contracts import schema_of
from tests.cast import apply, make_agent, make_user
from tests.conduct.specs import MINUTES, OFFICE
from tests.gate.helpers import ok, problem


def test_the_card_lists_the_tools_that_the_gate_lets_through(secretary):
    card = ok(secretary.get("/roles/secretary"))
    held = [tool["tool_id"] for tool in card["tools"]]
    assert {"Read", "Write", "Edit", "wiki-*", "mail"} <= set(held)
    for tool in [*held, "Bash", "wiki-delete"]:
        check = ok(secretary.post("/tool-calls", {"tool": tool, "arguments": {"to": []}}))
        assert (check["verdict"] != "deny") == (tool in held), tool
    assert card["tool_rules"][0]["invocation_rule"] == "blocked"


def test_the_prompt_says_what_the_spec_says(secretary):
    prompt = ok(secretary.get("/roles/secretary", context="meeting"))["system_prompt"]
    for words in (
        "Keeps the record of meetings.",
        "Write in the past tense.",
        "Every decision has an owner",
        "Tone: dry",
        "May not quote anyone by name",
        "mail: A person approves each call. Denied when `size(arguments.to) > 50`.",
        "Never call: ",
        "approve-minutes: Ask chairs after take-minutes, every time.",
        "step:sign-minutes: Only a person takes this step.",
        "Brief it with year.",
        "Past 600 per minute, use of the tool wiki-* is denied.",
        "Say hello.",
    ):
        assert words in prompt
    assert "Answer." not in prompt


@pytest.mark.parametrize(
    ("context", "own"),
    [("meeting", {"greet"}), ("chat", {"reply"}), ("autonomous", {"tidy"}), ("always", set())],
)
def test_only_the_behaviors_of_a_context_are_active(secretary, context, own):
    ids = [b["id"] for b in ok(secretary.get("/roles/secretary", context=context))["behaviors"]]
    assert ids[0] == "log"
    assert set(ids) & {"greet", "reply", "tidy", "never"} == own


@pytest.mark.parametrize(
    ("skills", "missing"),
    [
        ("", ["calendar", "transcription"]),
        ("calendar,transcription", ["calendar"]),
        ("calendar@1.9, transcription", ["calendar"]),
        ("calendar@1.10.0-rc1,transcription", ["calendar"]),
        ("calendar@soon,transcription", ["calendar"]),
        ("Calendar@v1.10.0", ["transcription"]),
        (["calendar@2", "transcription@0"], []),
    ],
)
def test_missing_skills_are_reported_by_version(secretary, skills, missing):
    card = ok(secretary.get("/roles/secretary", skills=skills))
    assert [skill["name"] for skill in card["missing_skills"]] == missing
    assert [skill["name"] for skill in card["missing_optional_skills"]] == ["translation"]


def test_no_skill_is_missing_for_an_agent_that_declares_none(secretary):
    assert ok(secretary.get("/roles/secretary"))["missing_skills"] is None


def test_the_card_has_schemas_for_handoffs_and_edges(secretary):
    card = ok(secretary.get("/roles/secretary"))
    kinds = {kind["kind"]: kind for kind in card["handoffs"]}
    assert list(kinds) == ["approve-minutes", "step:sign-minutes"]
    schema = jsonschema_rs.validator_for(kinds["approve-minutes"]["payload_schema"], offline=True)
    assert schema.is_valid(MINUTES["payload"])
    assert not schema.is_valid(MINUTES["payload"] | {"votes": ["three"]})
    edges = {edge["to"]: edge for edge in card["edges"]}
    assert edges["archivist"]["deliverable_schema"]["required"] == ["boxes"]
    assert edges["Explore"]["brief_schema"]["additionalProperties"] is True


def test_a_payload_schema_takes_what_the_server_takes():
    random, agreed = Random(7), set()

    def value(depth):
        if depth == 0 or random.random() < 0.3:
            return random.choice([1, "text"])
        return {key: value(depth - 1) for key in random.sample("ab", random.randint(0, 2))}

    for _ in range(2000):
        names = random.choice([["a"], ["a", "b"], ["a.a", "a.b"], ["a.b", "b"]])
        fields = [
            Field(
                name=name,
                optional=random.random() < 0.5,
                schema=random.choice([None, {"type": "integer"}]),
            )
            for name in names
        ]
        payload = {key: value(1) for key in random.sample("ab", random.randint(0, 2))}
        taken = not field_errors(fields, payload, at="payload")
        assert jsonschema_rs.is_valid(schema_of(fields), payload) == taken, (fields, payload)
        agreed.add(taken)
    assert agreed == {True, False}


def test_a_key_reads_only_its_own_cards_and_its_delegates(secretary, archivist, agent, api):
    assert problem(archivist.get("/roles/secretary")) == (404, "not_found")
    assert ok(secretary.get("/roles/archivist"))["role"] == "archivist"
    listing = ok(secretary.get("/roles"))
    assert [item["role"] for item in listing["items"]] == [listing["default_role"]]
    assert problem(api(agent).get("/roles/secretary")) == (404, "not_found")
    assert problem(api(agent).get("/roles/secretary", workflow="office")) == (404, "not_found")
    assert problem(secretary.get("/roles/secretary", context="lunch")) == (422, "invalid")


def test_a_person_reads_the_cards_of_workflows_that_they_work_in(office, api, outsider, manager):
    assert ok(api(make_user("chair@example.org", "chairs")).get("/roles/secretary"))
    assert problem(api(outsider).get("/roles/secretary")) == (404, "not_found")
    apply(OFFICE.replace("workflow: office\n", "workflow: annex\n"))
    assert problem(api(manager).get("/roles/secretary")) == (422, "invalid")
    assert ok(api(manager).get("/roles/secretary", workflow="annex"))["workflow"] == "annex"


def test_the_card_follows_the_current_version(office, api):
    bot = api(make_agent("bot", "office", ["secretary"]))
    apply(OFFICE.replace("past tense", "present tense"))
    card = ok(bot.get("/roles/secretary"))
    assert (card["spec_version"], card["instructions"]) == (2, "Write in the present tense.")
