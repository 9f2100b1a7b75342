"""POST /handoffs: what it takes, what it refuses, and repeats."""

import copy
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from handoffs.actions.versions import set_site_hours
from handoffs.api import schemas
from handoffs.domain import jsontext, paths
from handoffs.domain.calendars import Calendar
from handoffs.domain.errors import Invalid
from handoffs.domain.hours import parse_week
from handoffs.models import Content, Event, Handoff, IdempotencyRecord, Notice, Run
from tests.cast import REFUND, REFUNDS, apply, decide, make_agent, opened

OPEN = {"kind": "approve-refund", "payload": REFUND}
FULL = OPEN | {
    "run_id": "ticket-1",
    "priority": "high",
    "recommendation": {"outcome": "approve", "rationale": "Cracked.", "confidence_band": "medium"},
    "candidates": [{"outcome": "voucher"}],
    "sources": [{"name": "orders", "confidence_band": "high", "ref": "orders/1"}],
    "context": {"chat": ["Hello"]},
    "provenance_ref": "trace-9",
}


def stored():
    return [
        model.objects.count() for model in (Handoff, Content, Event, Notice, IdempotencyRecord, Run)
    ]


def fields(answer):
    return [error["field"] for error in answer.data["errors"]]


def test_the_handoff_holds_what_was_sent_in_the_documented_shape(api, agent):
    answer = api(agent).post("/handoffs/", FULL)
    assert answer.status_code == 201
    assert {name: answer.data[name] for name in FULL} == FULL
    assert answer.data.keys() == schemas.Handoff.model_fields.keys()
    schemas.Handoff.model_validate_json(answer.content)
    assert api(agent).get(f"/handoffs/{answer.data['id']}/").data == answer.data


def test_a_run_and_a_provenance_reference_are_supplied_when_left_out(api, agent):
    first, second = (api(agent).post("/handoffs", OPEN).data for _ in range(2))
    assert first["run_id"] != second["run_id"]
    assert first["provenance_ref"] == f"urn:uuid:{first['id']}"


def test_null_and_an_empty_filter_count_as_left_out(api, agent):
    nulls = dict.fromkeys(["sources", "candidates", "attachments", "priority", "rejoin", "run_id"])
    answer = api(agent).post("/handoffs", OPEN | nulls).data
    assert (answer["sources"], answer["priority"]) == ([], "normal")
    assert api(agent).get("/handoffs?status=&run_id=&kind=").data["items"] == [answer]


def nested(levels):
    return b'{"kind":"approve-refund","payload":{"amount":1,"reason":1,"order_id":%s}}' % (
        b"[" * (levels - 2) + b"]" * (levels - 2)
    )


@pytest.mark.parametrize(
    ("body", "wrong", "cause"),
    [
        (OPEN | {"kind": "aprove-refund"}, ["kind"], "Did you mean 'approve-refund'?"),
        (OPEN | {"kind": "anomaly"}, ["kind"], "no kind 'anomaly' for an agent"),
        ({"kind": "approve-refund"}, ["payload"], "required"),
        (OPEN | {"payload": []}, ["payload"], "JSON object"),
        (OPEN | {"priorty": "high"}, ["priorty"], "no such field"),
        (OPEN | {"priority": "now", "run_id": 7}, ["run_id", "priority"], "string"),
        (
            {"kind": "approve-refund", "payload": REFUND | {"zz": 1}, "priority": "now"},
            ["priority", "payload.zz"],
            "does not declare",
        ),
        (OPEN | {"run_id": "x" * 201}, ["run_id"], "200"),
        (OPEN | {"sources": [{"name": "db"}]}, ["sources.0.confidence_band"], "required"),
        (OPEN | {"recommendation": {"outcome": "pay"}}, ["recommendation.outcome"], "not declared"),
        (OPEN | {"attachments": ["0" * 32]}, ["attachments.0"], "no attachment"),
        (OPEN | {"revises": "0" * 32}, ["revises"], "not a rejected handoff"),
        (
            OPEN | {"payload": {"amount": "12", "reasn": 1}},
            ["payload.order_id", "payload.amount", "payload.reason", "payload.reasn"],
            "required",
        ),
        (OPEN | {"payload": REFUND | {"amount": True}}, ["payload.amount"], "number"),
        (OPEN | {"payload": REFUND | {"reason": ["a\0"]}}, ["payload.reason.0"], "NUL"),
        (
            jsontext.encode(OPEN).replace(b"420", b"5000.0000000000000001"),
            ["payload.amount"],
            "5000",
        ),
        (jsontext.encode(OPEN).replace(b"420", b"NaN"), ["body"], "JSON"),
        (jsontext.encode(OPEN).replace(b"420", b"1e999999999"), ["body"], "digits"),
        (jsontext.encode(OPEN).replace(b"broken", b"\\ud800 broken"), ["body"], "surrogate"),
        (jsontext.encode(OPEN).replace(b"broken", b"cass\xe9"), ["body"], "UTF-8"),
        (b"", ["body"], "required"),
        (b"[]", ["body"], "JSON object"),
        (b"null", ["body"], "JSON object"),
        pytest.param(nested(65), ["body"], "64 levels", id="too deep"),
        pytest.param(nested(100_000), ["body"], "64 levels", id="far too deep"),
    ],
)
def test_bad_input_is_told_the_field_and_the_cause_and_stores_nothing(
    api, agent, body, wrong, cause
):
    before = stored()
    answer = api(agent).post("/handoffs", body, key="k")
    assert (answer.status_code, fields(answer)) == (422, wrong)
    assert answer.headers["content-type"] == "application/problem+json"
    assert cause in answer.data["detail"]
    assert stored() == before


def test_the_deepest_allowed_body_and_one_saved_on_windows_open(api, agent):
    assert api(agent).post("/handoffs", nested(64)).status_code == 201
    windows = b"\xef\xbb\xbf" + jsontext.encode(OPEN).replace(b",", b",\r\n") + b"\r\n"
    assert api(agent).post("/handoffs", windows).data["payload"] == REFUND


def test_no_mangled_request_gets_a_server_error_or_stores_half(api, agent, clerk):
    random, bot, desk = Random(1), api(agent), api(clerk)
    oddities = [
        None,
        True,
        -1,
        10**30,
        1.5,
        "",
        "\0",
        "é" * 300,
        [],
        [[]],
        {},
        {"": {}},
        "a.b",
        "*",
    ]
    vote = {"outcome": "approve", "edits": {"amount": 1, "details.a.0": 2}, "answers": {},
            "candidate": 0, "rationale": "r"}  # fmt: skip

    def mangled(body):
        body, path = copy.deepcopy(body), ()
        while (keys := [key for key, _ in paths.children(paths.get(body, path))]) and (
            not path or random.random() < 0.6
        ):
            path += (random.choice(keys),)
        paths.put(body, path, random.choice(oddities))
        return body

    statuses = set()
    for _ in range(200):
        before = stored()
        answer = bot.post(
            "/handoffs", mangled(FULL | {"payload": REFUND | {"details": {"a": [1]}}})
        )
        if answer.status_code == 201:
            before = stored()
            answer = desk.post(f"/handoffs/{answer.data['id']}/decision", mangled(vote))
        if answer.status_code != 200:
            assert answer.data["errors"], answer.text
            assert stored() == before
        statuses.add(answer.status_code)
    assert statuses == {200, 422}


JUDGED = """
workflow: permits
steps: [{id: assess, class: judgment}, {id: route, class: deterministic}]
agent_roles:
  - role_id: analyst
    owned_units: [assess, route]
    hitl_handoffs:
      - handoff_id: check
        step: assess
        title: "{map.age} h"
        payload_to_human: [map.age, map.band]
        resume_branch: route
        sla_ref: Engineers - 4 h
  - role_id: greeter
"""


def test_a_judgment_needs_advice_and_a_source_and_a_dotted_name_is_a_path(api, db):
    apply(JUDGED)
    bot = api(make_agent("bot", "permits", ["analyst"]))
    answer = bot.post(
        "/handoffs", {"kind": "check", "payload": {"map.age": 1, "map": {"band": 1, "x": 1}}}
    )
    assert fields(answer) == [
        "payload.map.age", "payload.map\\.age", "payload.map.x", "recommendation", "sources",
    ]  # fmt: skip
    body = {"kind": "check", "payload": {"map": {"age": 9, "band": None}}}
    answer = bot.post("/handoffs", body | {name: FULL[name] for name in ("candidates", "sources")})
    assert answer.data["title"] == "9 h"


def test_a_key_opens_only_the_kinds_of_its_roles(api, db):
    apply(JUDGED)
    greeter = api(make_agent("bot", "permits", ["greeter"]))
    for body in ({}, {"role": "analyst"}):
        answer = greeter.post("/handoffs", {"kind": "check", "payload": {}, **body})
        assert (answer.status_code, answer.data["code"]) == (403, "role_not_held")


def test_twenty_repeats_some_concurrent_and_some_late_give_one_handoff(web, api, agent, clerk):
    bot = api(agent)
    with ThreadPoolExecutor(15) as pool:
        answers = list(pool.map(lambda _: bot.post("/handoffs", OPEN, key="k"), range(15)))
    decide(clerk, Handoff.objects.get())
    answers += [bot.post("/handoffs", OPEN, key="k") for _ in range(5)]

    assert sorted(answer.status_code for answer in answers) == [200] * 19 + [201]
    assert len({answer.data["id"] for answer in answers}) == 1
    assert answers[-1].data["status"] == "accepted"
    assert (Notice.objects.count(), Run.objects.count()) == (1, 1)


def test_a_key_with_another_body_is_refused_and_another_agents_key_is_its_own(api, agent, rival):
    first = api(agent).post("/handoffs", OPEN, key="k")
    before = stored()
    for change in ({"payload": REFUND | {"amount": 4200}}, {"run_id": "other"}, {"state": 1}):
        answer = api(agent).post("/handoffs", OPEN | change, key="k")
        assert (answer.status_code, answer.data["code"]) == (422, "idempotency_key_reused")
    assert stored() == before
    reordered = {"payload": dict(reversed(REFUND.items())), "kind": "approve-refund"}
    assert api(agent).post("/handoffs", reordered, key="k").data["id"] == first.data["id"]
    assert api(rival).post("/handoffs", OPEN, key="k").status_code == 201


def test_a_repeat_finds_its_handoff_after_the_spec_has_dropped_the_kind(api, agent):
    first = api(agent).post("/handoffs", OPEN, key="k")
    apply(REFUNDS.replace("approve-refund", "check-refund"), end_pending=True)
    assert api(agent).post("/handoffs", OPEN, key="k").data["id"] == first.data["id"]
    assert api(agent).post("/handoffs", OPEN, key="new").status_code == 422


def test_rejoining_finds_an_equal_handoff_until_it_is_collected(api, agent, rival, clerk):
    bot, again = api(agent), OPEN | {"run_id": "r", "rejoin": True}
    id = bot.post("/handoffs", again).data["id"]
    assert bot.post("/handoffs", again, key="late").data["id"] == id
    for other in ({"run_id": "s"}, {"payload": REFUND | {"amount": 1}}, {"rejoin": False}):
        assert bot.post("/handoffs", again | other).status_code == 201
    assert api(rival).post("/handoffs", again).status_code == 201
    Handoff.objects.exclude(id=id).update(run_id="elsewhere")

    decide(clerk, Handoff.objects.get(id=id))
    assert bot.post("/handoffs", again).data["id"] == id
    bot.post(f"/handoffs/{id}/resume")
    assert bot.post("/handoffs", again).status_code == 201
    assert bot.post("/handoffs", again, key="late").data["id"] == id


def test_replicas_that_rejoin_at_once_share_one_handoff(web, api, agent):
    bot, again = api(agent), OPEN | {"run_id": "r", "rejoin": True}
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: bot.post("/handoffs", again), range(8)))
    assert sorted(answer.status_code for answer in answers) == [200] * 7 + [201]


def test_a_request_rejected_three_times_in_a_run_may_not_be_made_again(api, agent, clerk):
    for _ in range(3):
        decide(clerk, opened(agent, run_id="r"), "reject", rationale="No.")
    before = stored()
    answer = api(agent).post("/handoffs", OPEN | {"run_id": "r"}, key="k")
    assert (answer.status_code, answer.data["code"]) == (409, "rejected_too_often")
    assert stored() == before
    assert opened(agent, payload=REFUND | {"amount": 1}, run_id="r").status == "pending"
    assert opened(agent, run_id="s").status == "pending"


def test_an_agent_at_its_limit_of_pending_handoffs_must_wait(api, agent, rival, settings):
    settings.MAX_PENDING_PER_AGENT = 3
    answers = [api(agent).post("/handoffs", OPEN, key=str(n)) for n in range(4)]
    assert [answer.status_code for answer in answers] == [201, 201, 201, 429]
    assert answers[3].headers["retry-after"]
    assert api(agent).post("/handoffs", OPEN, key="0").status_code == 200
    assert api(rival).post("/handoffs", OPEN).status_code == 201


def test_a_revision_names_a_rejected_handoff_of_the_same_agent(api, agent, rival, clerk):
    rejected = decide(clerk, opened(agent), "needs-info", rationale="Which order?")
    revision = OPEN | {"revises": str(rejected.id)}
    assert api(agent).post("/handoffs", revision).data["revises"] == str(rejected.id)
    assert fields(api(rival).post("/handoffs", revision)) == ["revises"]


@pytest.mark.parametrize(
    ("data", "type", "disposition"),
    [
        (b"\x89PNG\r\n\x1a\n....", "image/png", "inline"),
        (b"<svg onload=alert(1)>", "application/octet-stream", "attachment"),
    ],
)
def test_an_attachment_is_typed_by_its_bytes_and_seen_only_through_its_handoff(
    api, agent, rival, clerk, outsider, data, type, disposition
):
    upload = {"files": {"file": ("photo.png", data, "image/png")}, "key": "k"}
    file = api(agent).post("/attachments", **upload).data
    assert api(agent).post("/attachments", **upload).data == file
    assert fields(api(rival).post("/handoffs", OPEN | {"attachments": [file["id"]]})) == [
        "attachments.0"
    ]
    path = f"/handoffs/{opened(agent, attachments=[file['id']]).id}/attachments/{file['id']}"

    answer = api(clerk).get(path)
    assert (answer.content, answer.headers["content-type"]) == (data, type)
    assert answer.headers["content-disposition"].startswith(disposition)
    assert "sandbox" in answer.headers["content-security-policy"]
    assert api(outsider).get(path).status_code == 404
    assert (
        api(clerk).get(f"/handoffs/{opened(agent).id}/attachments/{file['id']}").status_code == 404
    )


def test_a_number_that_was_taken_can_be_read_again():
    """It is stored in a standard form, which can be longer than the form that was sent."""
    taken = 0
    for digits in range(985, 1001):
        for exponent in ("e0", "e1", "e-1", "e-999", "e-1003", ".0"):
            try:
                number = jsontext.parse(f"{'9' * digits}{exponent}".encode(), max_depth=1)
            except Invalid:
                continue
            assert jsontext.loads(jsontext.encode(number)) == number
            taken += 1
    assert 50 < taken < 96


def test_a_deadline_that_the_sites_hours_never_reach_is_a_clear_refusal(api, agent):
    set_site_hours(Calendar(name="site", week=parse_week({"mon": ["09:00-09:01"]})), actor="test")
    apply(REFUNDS.replace("within: 60 min", "within: 60 min\n    calendar: site"))
    answer = api(agent).post("/handoffs", OPEN)
    assert (answer.status_code, answer.data["code"]) == (409, "deadline_out_of_reach")
    assert "working hours" in answer.data["detail"]
