"""Values go through the form and come back exactly, apart from what the reviewer changed."""

import random
from decimal import Decimal

import pytest

from handoffs.domain import jsontext, paths, votes
from handoffs.models import Handoff
from handoffs.pages.values.nodes import token
from handoffs.queries.documents import page_path
from tests.cast import apply, make_agent, opened
from tests.desk.forms import approved, form_of, fresh, send, words
from tests.harness import browser_of

ATOMS = [
    *(None, True, False, 0, -7, 2**70, Decimal("1.10"), Decimal("12345678901234567.89")),
    *(Decimal("1E+30"), Decimal("-0.0"), "", " ", "007", "true", "null", "1e3", " padded "),
    *("a\nb", "\nfirst", "last\n", "a\r\nb", "a\rb", "\r", "tab\there", "x" * 70, "é😀\u202e\x85"),
    *("</textarea><b>", "\"'&amp;", "low", "2027-03-01T10:00:00Z", "https://example.org/?a=1&b"),
]
KEYS = [
    "a",
    "b",
    "z",
    "",
    "0",
    "a.b",
    "a\\",
    "a%2Eb",
    "a b",
    "a\nb",
    "rows:x",
    '"><',
    "k" * 90,
    "*",
]
PARTS = {
    "site": "Mill",
    "parts": [{"name": n, "count": c} for n, c in (("a", 1), ("b", 2), ("c", 3))],
}


def made_up(rng, depth=0):
    roll = rng.random()
    if depth > 3 or (depth and roll < 0.5):
        return rng.choice(ATOMS)
    if roll < 0.65:
        return [made_up(rng, depth + 1) for _ in range(rng.randrange(4))]
    keys = rng.sample(KEYS, rng.randrange(5))
    if roll < 0.75:
        return [{key: rng.choice(ATOMS) for key in keys} for _ in range(3)]
    return {key: made_up(rng, depth + 1) for key in keys}


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        yield path, value
    for key, item in paths.children(value):
        yield from leaves(item, (*path, key))


def decision(handoff):
    return votes.read_decision(fresh(handoff).decision)


def test_an_untouched_form_makes_no_edit(planner, engineer):
    rng, client = random.Random(20), browser_of(engineer)
    for _ in range(50):
        payload = {"data": made_up(rng), "note": rng.choice(ATOMS)}
        handoff = opened(planner, "anything", payload)
        page = client.get(page_path(handoff))
        controls = [name for name in form_of(page) if name.startswith("edits.data")]
        assert len(controls) == len(list(leaves(payload["data"])))
        send(client, handoff, page=page, outcome="approve")
        assert decision(handoff).edits == {}
        assert jsontext.encode(approved(handoff)) == jsontext.encode(payload)


def test_one_edit_changes_one_value_and_keeps_its_type(planner, engineer):
    rng, client = random.Random(21), browser_of(engineer)
    for _ in range(40):
        payload = {"data": {"always": 1, "rest": made_up(rng)}}
        handoff = opened(planner, "anything", payload)
        path, before = rng.choice([leaf for leaf in leaves(payload) if leaf[1] is not None])
        if isinstance(before, bool):
            typed, after = jsontext.dumps(not before), not before
        elif isinstance(before, str):
            typed = after = "0042"
        else:
            typed, after = " 98765432109876543210.50 ", Decimal("98765432109876543210.50")
        name = ".".join(["edits", *map(token, path)])
        send(client, handoff, {name: typed}, outcome="approve")
        expected = jsontext.loads(jsontext.encode(payload))
        paths.put(expected, path, after)
        assert jsontext.encode(approved(handoff)) == jsontext.encode(expected)
        assert list(decision(handoff).edits) == [paths.join(path)]


def test_a_null_takes_the_type_of_its_column_or_else_text(planner, engineer):
    data = {"alone": None, "rows": [{"cost": None}, {"cost": 5}]}
    handoff = opened(planner, "anything", {"data": data})
    typed = {"edits.data.alone": "042", "edits.data.rows.0.cost": "042"}
    send(browser_of(engineer), handoff, typed, outcome="approve")
    assert approved(handoff)["data"] == {"alone": "042", "rows": [{"cost": 42}, {"cost": 5}]}


def test_edited_text_keeps_the_line_endings_that_it_had(planner, engineer):
    handoff = opened(planner, "anything", {"data": {"unix": "a\nb", "dos": "a\r\nb"}})
    typed = {"edits.data.unix": "a\r\nc", "edits.data.dos": "a\r\nc"}
    send(browser_of(engineer), handoff, typed, outcome="approve")
    assert approved(handoff) == {"data": {"unix": "a\nc", "dos": "a\r\nc"}}


def test_the_same_number_written_another_way_is_no_edit(planner, engineer):
    handoff = opened(planner, "anything", {"data": Decimal("420.50")})
    send(browser_of(engineer), handoff, {"edits.data": "420.5"}, outcome="approve")
    assert jsontext.dumps(approved(handoff)) == '{"data":420.50}'


@pytest.mark.parametrize(("sent", "shown"), [("1.5e3", "1500"), ("1e-7", "0.0000001")])
def test_a_number_with_an_exponent_is_shown_in_plain_digits(planner, engineer, sent, shown):
    handoff = opened(planner, "anything", {"data": Decimal(sent)})
    page = browser_of(engineer).get(f"/handoffs/{handoff.id}/")
    assert form_of(page)["edits.data"] == shown
    assert str(Decimal(sent)) not in words(page)
    send(browser_of(engineer), handoff, outcome="approve")
    assert jsontext.dumps(approved(handoff)["data"]) == str(Decimal(sent))
    for address in (f"/handoffs/{handoff.id}/", "/?view=decided"):
        assert str(Decimal(sent)) not in words(browser_of(engineer).get(address))


@pytest.mark.parametrize("typed", ["1,200", "", "NaN", "$5", "1e99999", "٣", "9" * 2000])
def test_what_is_not_a_number_is_named_and_nothing_typed_is_lost(agent, clerk, typed):
    handoff = opened(agent)
    page = send(
        browser_of(clerk), handoff, {"edits.amount": typed}, outcome="approve", rationale="Ok"
    )
    assert page.status_code == 422
    assert "There is a problem Refund (USD):" in words(page)
    assert (form_of(page)["edits.amount"], form_of(page)["rationale"]) == (typed, "Ok")
    assert fresh(handoff).status == "pending"


def test_rows_are_added_and_removed(planner, engineer):
    client, handoff = browser_of(engineer), opened(planner, "order-parts", PARTS)
    page = send(client, handoff, {"rows:edits.parts": "2", "drop:edits.parts.0": "on"})
    assert fresh(handoff).status == "pending"
    typed = {"edits.parts.4.count": "9", "edits.parts.4.name": "e", "edits.parts.1.count": "5"}
    send(client, handoff, typed, page=page, outcome="approve")
    assert jsontext.dumps(approved(handoff)["parts"]) == (
        '[{"name":"b","count":5},{"name":"c","count":3},{"name":"e","count":9}]'
    )


def test_an_error_points_at_its_own_row_after_another_is_removed(planner, engineer):
    typed = {"drop:edits.parts.0": "on", "edits.parts.2.count": "101"}
    page = send(
        browser_of(engineer), opened(planner, "order-parts", PARTS), typed, outcome="approve"
    )
    assert "Parts › row 3 › Count: 101 is greater than" in words(page)
    assert 'href="#edits.parts.2.count"' in page.text


def test_with_no_schema_a_new_row_is_shaped_like_the_others(planner, engineer):
    rows = [{"code": "007", "cost": 5, "paid": False, "memo": "x", "ref": None}]
    client, handoff = browser_of(engineer), opened(planner, "anything", {"data": rows})
    page = send(client, handoff, {"rows:edits.data": "1"})
    page = send(client, handoff, {"edits.data.1.code": "008"}, page=page, outcome="approve")
    assert "Data › row 2 › Cost: Fill this in" in words(page)
    typed = {"edits.data.1.cost": "6", "edits.data.1.paid": "true"}
    send(client, handoff, typed, page=page, outcome="approve")
    assert approved(handoff)["data"][1] == {
        "code": "008", "cost": 6, "paid": True, "memo": "", "ref": None
    }  # fmt: skip


def test_an_optional_field_that_the_agent_left_out_can_be_filled_in(planner, engineer):
    handoff = opened(planner, "anything", {"data": 1})
    send(browser_of(engineer), handoff, {"edits.site.depth": "2.5"}, outcome="approve")
    assert approved(handoff) == {"data": 1, "site": {"depth": Decimal("2.5")}}


def test_a_field_that_is_not_editable_has_no_control_and_takes_no_edit(agent, clerk):
    client, handoff = browser_of(clerk), opened(agent)
    assert "edits.order_id" not in form_of(client.get(page_path(handoff)))
    page = send(client, handoff, {"edits.order_id": "B-1"}, outcome="approve")
    assert "does not let reviewers edit this field" in words(page)
    assert fresh(handoff).status == "pending"


def test_a_tool_call_is_editable_only_where_its_rule_says(engineer, api):
    apply("""
        workflow: shop
        agent_roles:
          - role_id: buyer
            tool_authorities:
              - tool_id: pay
                invocation_rule: human-approval
                sla_ref: Engineers - 1 h
                editable: [cards.*.amount]
                deny_when: "sum(arguments.cards.map(card, card.amount)) > 100"
        """)
    bot, client = api(make_agent("shop-bot", "shop", ["buyer"])), browser_of(engineer)
    arguments = {"to": "007", "cards": [{"id": "a", "amount": 5}, {"id": "b", "amount": 6}]}
    id = bot.post("/tool-calls", {"tool": "pay", "arguments": arguments}).data["handoff"]
    handoff = Handoff.objects.get(id=id)
    page = client.get(page_path(handoff))
    assert [name for name in form_of(page) if "edits" in name] == [
        "edits.cards.0.amount",
        "edits.cards.1.amount",
    ]
    assert "Add a row" not in page.text
    page = send(client, handoff, {"edits.cards.1.amount": "600"}, outcome="approve")
    assert "not allowed" in words(page)
    send(client, handoff, {"edits.cards.1.amount": "60"}, page=page, outcome="approve")
    arguments["cards"][1]["amount"] = 60
    assert bot.post(f"/handoffs/{id}/resume").data["resume"]["payload"] == arguments


def test_answers_take_their_types_from_their_schemas(planner, engineer):
    client, handoff = browser_of(engineer), opened(planner, "inspect", {"site": "Mill"})
    page = send(client, handoff, outcome="approve")
    assert "Safe: This field is required. Grade: This field is required." in words(page)
    typed = {
        "answers.safe": "false",
        "answers.grade": '"2"',
        "answers.faults.0.metres": "1.50",
        "key:answers.readings.+0": "north",
        "answers.readings.+0": "damp",
        "key:answers.readings.+1": "south",
        "answers.readings.+1": "dry",
    }
    page = send(client, handoff, {"rows:answers.readings": "2"})
    assert typed.keys() <= form_of(page).keys()
    send(client, handoff, typed, page=page, outcome="approve")
    assert jsontext.dumps(decision(handoff).answers) == (
        '{"safe":false,"grade":"2","faults":[{"metres":1.50}],'
        '"readings":{"north":"damp","south":"dry"}}'
    )


def test_a_rejection_leaves_out_edits_and_answers_even_unreadable_ones(agent, clerk):
    handoff = opened(agent, "write-off", {"amount": 5})
    typed = {"edits.amount": "lots", "answers.ledger": "goodwill"}
    send(browser_of(clerk), handoff, typed, outcome="reject", rationale="No")
    assert fresh(handoff).status == "rejected"


def nested(levels, wrap):
    value = "the bottom"
    for _ in range(levels):
        value = wrap(value)
    return value


HUGE = {
    "text": lambda: "word \u200b" * 120_000,
    "numbers": lambda: [0] * 400_000,
    "records": lambda: [{"id": n, "name": f"part {n}", "ok": True} for n in range(22_000)],
    "keys": lambda: {f"k{n}": n for n in range(60_000)},
    "grid": lambda: [[[[1] * 20] * 20] * 20] * 50,
    "long keys": lambda: {"k" * 500_000: list(range(50_000))},
    "deep objects": lambda: nested(61, lambda v: {"inner": v, "n": 1}),
    "deep lists": lambda: nested(61, lambda v: [v]),
}


@pytest.mark.parametrize("shape", HUGE)
def test_a_huge_or_deep_payload_gives_a_small_page_that_can_be_approved(planner, engineer, shape):
    payload = {"data": HUGE[shape](), "fixed": "still shown"}
    client, handoff = browser_of(engineer), opened(planner, "anything", payload)
    page = client.get(page_path(handoff))
    assert len(page.content) < 600_000
    assert "still shown" in page.text
    assert ("the bottom" if "deep" in shape else "not shown") in page.text
    send(client, handoff, page=page, outcome="approve")
    assert approved(handoff) == payload


def test_what_was_left_out_can_be_shown_and_an_edit_there_is_never_hidden(planner, engineer):
    client, handoff = browser_of(engineer), opened(planner, "anything", {"data": list(range(900))})
    page = client.get(page_path(handoff))
    assert "800 more rows not shown" in words(page)
    assert "edits.data.299" in form_of(send(client, handoff, {"show:edits.data": "300"}))
    page = send(client, handoff, {"edits.data.850": "-1"})
    assert form_of(page)["edits.data.850"] == "-1"
    send(client, handoff, page=page, outcome="approve")
    assert decision(handoff).edits == {"data.850": -1}


def test_no_made_up_form_is_a_server_error(planner, engineer):
    rng, client = random.Random(22), browser_of(engineer)
    stems = ["edits", "edits.parts", "edits.parts.0", "edits.parts.3.count", "edits.site.x"]
    stems += [
        "answers.faults",
        "answers.faults.1.metres",
        "answers.grade",
        "edits.parts.²",
        "edits.",
    ]
    names = [
        mark + stem for mark in ("", "rows:", "drop:", "show:", "as:", "key:") for stem in stems
    ]
    names += ["candidate", "condition", "rationale", "digest", "confirmed", "outcome"]
    texts = [
        "",
        "1",
        "3",
        "-1",
        "²",
        "99999999",
        "x" * 30_000,
        "approve",
        "true",
        "0",
        "none",
        "omit",
    ]
    for _ in range(60):
        kind, payload = rng.choice([("order-parts", PARTS), ("inspect", {"site": 1})])
        typed = {name: rng.choice(texts) for name in rng.sample(names, 5)}
        page = send(client, opened(planner, kind, payload), {"outcome": "approve"} | typed)
        assert page.status_code in (200, 302, 409, 422)
