"""The form can enter whatever the validator takes, and changes no type in silence."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from mcp.server import MCPServer
from playwright.sync_api import expect
from pydantic import BaseModel, Field

from handoffs.domain import jsontext, paths, payloads, votes
from handoffs.domain.kinds import Rules
from handoffs.models import Handoff
from handoffs.queries.documents import page_path
from tests.cast import apply, make_agent, make_user, opened
from tests.desk.browsing import arrives, button
from tests.desk.forms import approved, form_of, fresh, send, words
from tests.desk.test_editing import leaves
from tests.desk.test_shifts import PHONE
from tests.desk.typist import Typist
from tests.harness import assert_accessible, browser_of


class Size(Enum):
    SMALL = "s"
    LARGE = "l"


class Card(BaseModel):
    by: Literal["card"]
    last4: str


class Bank(BaseModel):
    by: Literal["bank"] = "bank"
    iban: str
    instant: bool = False


class Line(BaseModel):
    name: str
    count: int = 1
    size: Size | None
    tags: list[str]


class Tree(BaseModel):
    left: "Tree | None" = None
    leaves: "list[Tree]" = []


class Order(BaseModel):
    note: str | None = None
    ref: int | str
    lines: list[Line]
    pay: Annotated[Card | Bank, Field(discriminator="by")]
    at: tuple[float, str]
    stock: dict[str, int]


def mcp_tool_schema():
    server = MCPServer("shop")

    @server.tool()
    def ship(tree: Tree, extra: dict[str, Any], ids: list[int] | list[str] | None = None) -> None:
        """Ships."""

    with ThreadPoolExecutor() as pool:  # Playwright may have a loop running in this thread
        return pool.submit(asyncio.run, server.list_tools()).result()[0].input_schema


REAL = {
    "pydantic": Order.model_json_schema,
    "pydantic, recursive": Tree.model_json_schema,
    "MCP SDK": mcp_tool_schema,
    **{
        name: schema.copy
        for name, schema in jsontext.loads(
            Path(__file__).with_name("zod_schemas.json").read_bytes()
        ).items()
    },
}
ATOMS = {
    "string": ["", "a", "25", "true", "null", " b ", "x\ny"],
    "integer": [0, 25, -3],
    "number": [0, 25, Decimal("2.50")],
    "boolean": [True, False],
    "null": [None],
}


def any_schema(rng, depth=0):
    def inner():
        return any_schema(rng, depth + 1)

    def record(**more):
        keys = rng.sample(["a", "b", "c.d"], rng.randint(1, 3))
        required = [*more, *(key for key in keys if rng.random() < 0.6)]
        return {
            "type": "object",
            "properties": more | {k: inner() for k in keys},
            "required": required,
        }

    simple = [
        lambda: {"type": rng.choice(list(ATOMS))},
        lambda: {"type": rng.sample(list(ATOMS), 2)},
        lambda: {"enum": rng.sample(["a", "", "1", 1, None, True, [1], {"a": 1}], 3)},
        lambda: {"type": "string", "default": "usual"},
        lambda: {"type": ["integer", "null"], "default": rng.choice([7, None])},
        lambda: {"const": "only"},
        dict,
    ]
    nested = [
        record,
        lambda: {"type": "array", "items": inner()},
        lambda: {"type": "array", "prefixItems": [inner(), inner()], "items": False, "minItems": 2},
        lambda: {"type": "object", "additionalProperties": inner()},
        lambda: {"anyOf": [inner(), {"type": "null"}]},
        lambda: {"anyOf": [inner(), inner()]},
        lambda: {"oneOf": [record(tag={"const": "x"}), record(tag={"const": "y"})]},
        lambda: {"allOf": [inner()]},
    ]
    return rng.choice(nested if rng.random() > depth / 3 else simple)()


def any_value(rng, schema, root, depth=0):
    def inner(part):
        return any_value(rng, part, root, depth + 1)

    def few():
        return range(rng.randrange(3 if depth < 4 else 1))

    schema = schema if isinstance(schema, dict) else {}
    if "$ref" in schema:
        return inner(paths.get(root, tuple(schema["$ref"].split("/")[1:])))
    if parts := [inner(part) for part in schema.get("allOf", ())]:
        return parts[0] if len(parts) == 1 else parts[0] | parts[1]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return inner(rng.choice(options) if depth < 7 else options[-1])
    if "const" in schema or "enum" in schema:
        return rng.choice(schema.get("enum") or [schema["const"]])
    types = schema.get("type", [*ATOMS, "array", "object"])
    type = types if isinstance(types, str) else rng.choice(types)
    if type == "array":
        first, rest = schema.get("prefixItems", []), schema.get("items", {})
        if isinstance(rest, list):
            first, rest = rest, schema.get("additionalItems", False)
        more = few() if rest is not False and "maxItems" not in schema else ()
        return [*map(inner, first), *(inner(rest) for _ in more)]
    if type == "object" and "properties" in schema:
        return {
            key: inner(part)
            for key, part in schema["properties"].items()
            if key in schema.get("required", ()) or rng.random() < 0.6
        }
    if type == "object":
        return {f"k{rng.randrange(4)}": inner(schema.get("additionalProperties")) for _ in few()}
    return rng.choice(ATOMS[type])


def check_a_change(rng, schema):
    is_valid = payloads.validator(jsontext.encode(schema)).is_valid
    values = (any_value(rng, schema, schema) for _ in range(200))
    before, wanted = (next(filter(is_valid, values)) for _ in range(2))
    typist, case = Typist(schema, before), jsontext.dumps([schema, before, wanted])
    posted = typist.enter(wanted)
    assert posted is not None, f"It cannot be entered: {case}"
    rules = Rules(id="k", role="r", name="k", sla=None, outcomes=(), fields=tuple(typist.fields))
    edits = typist.form(posted).read()[1]
    result = payloads.apply_edits(rules, typist.payload, edits, max_depth=64)
    assert jsontext.same(result["v"], wanted), case

    # Typing alone keeps a type, or gives the null that an empty box is labelled with.
    for name in sorted(typist.draw({}).boxes):
        for text in ("25", "true", "a") if ":" not in name else ():
            after = typist.form({name: text}).read()[0]
            for path, old in leaves(typist.payload):
                new = paths.get(after, path)
                if old is not None:
                    assert jsontext.type_name(new) == jsontext.type_name(old), case


@pytest.mark.parametrize("source", REAL)
def test_any_valid_value_can_be_entered_under_real_schemas(source):
    rng, schema = random.Random(30), REAL[source]()
    for _ in range(2):
        check_a_change(rng, schema)


def test_any_valid_value_can_be_entered_under_generated_schemas():
    rng = random.Random(31)
    for _ in range(150):
        check_a_change(rng, any_schema(rng))


@pytest.fixture
def buyer(db):
    return make_user("buyer@example.org", "buyers")


@pytest.fixture
def ask(buyer, api):
    """Has a tool call wait for `buyer`, with the tool's own schema."""
    apply("""
        workflow: shop
        agent_roles:
          - role_id: shopper
            tool_authorities:
              - tool_id: order
                invocation_rule: human-approval
                sla_ref: Buyers - 1 h
                editable: ["*"]
        """)
    bot = api(make_agent("shop-bot", "shop", ["shopper"]))

    def ask(**changed):
        call = {"tool": "order", "arguments": ORDER | changed}
        answer = bot.post("/tool-calls", call | {"input_schema": Order.model_json_schema()})
        return Handoff.objects.get(id=answer.data["handoff"])

    return ask


ORDER = {
    "note": "Leave it at the door",
    "ref": 7,
    "lines": [{"name": "Lamp", "count": 2, "size": "s", "tags": []}],
    "pay": {"by": "card", "last4": "4242"},
    "at": [Decimal("51.5"), "north"],
    "stock": {"lamp": 3},
}


def test_a_clerk_changes_types_branches_maps_and_rows(ask, buyer, make_page):
    handoff, page = ask(), make_page(buyer)
    page.goto(page_path(handoff))
    page.get_by_role("textbox", name="Note").fill("")
    page.get_by_label("Lines › row 1 › Size", exact=True).select_option("None")
    page.get_by_label("Type of Ref").select_option("Text")
    expect(page.locator(".replaced")).to_contain_text("7")
    page.get_by_role("textbox", name="Ref").fill("25")
    page.get_by_label("Type of Pay", exact=True).select_option("Bank")
    page.get_by_role("textbox", name="Pay › IBAN").fill("DE02")
    button(page, "Add an entry to Stock").click()
    page.get_by_label("Name of a new entry in Stock").fill("desk")
    page.locator(".entry dd input").fill("4")
    button(page, "Add a row to Lines").click()
    page.get_by_role("textbox", name="Lines › row 2 › Name").fill("Desk")
    expect(page.get_by_placeholder("Default: 1")).to_be_visible()
    page.get_by_role("textbox", name="At › row 1").fill("12,50")
    page.reload()
    expect(page.get_by_text("Your unsent draft is back")).to_be_visible()
    assert_accessible(page)
    button(page, "Approve").click()
    arrives(page, "Queue")
    assert approved(handoff) == {
        "note": None,
        "ref": "25",
        "lines": [
            {"name": "Lamp", "count": 2, "size": None, "tags": []},
            {"name": "Desk", "count": 1, "size": None, "tags": []},
        ],
        "pay": {"by": "bank", "iban": "DE02", "instant": False},
        "at": [Decimal("12.50"), "north"],
        "stock": {"lamp": 3, "desk": 4},
    }


def test_a_whole_number_stays_whole_or_the_page_says_so(ask, buyer, planner, engineer, make_page):
    page = send(browser_of(buyer), ask(), {"edits.lines.0.count": "2.5"}, outcome="approve")
    assert "Count: Enter a whole number" in words(page)
    page = make_page(engineer)
    page.goto(page_path(opened(planner, "anything", {"data": 3})))
    page.get_by_role("textbox", name="Data").fill("2.5")
    expect(page.locator("#edit-count")).to_contain_text("Data was a whole number, and is now 2.5")


def test_a_number_typed_into_a_null_must_be_given_a_type(planner, engineer):
    client, handoff = browser_of(engineer), opened(planner, "anything", {"data": None})
    page = send(client, handoff, {"edits.data": "25"}, outcome="approve")
    assert "Choose its type" in words(page)
    assert fresh(handoff).status == "pending"
    assert '<option value="1">Number</option>' in page.text
    send(client, handoff, {"as:edits.data": "1"}, page=page, outcome="approve")
    assert approved(handoff) == {"data": 25}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *(("12,50", "12.50"), ("0,125", "0.125"), ("-3,5", "-3.5"), ("1,200.50", "1200.50")),
        *(("1.200,50", "1200.50"), ("1 200", "1200"), ("1,200,300", "1200300"), ("1.2", "1.2")),
        *(("0.125", "0.125"), ("1.125", "1.125"), ("1e3", "1000"), ("1.5e-7", "1.5E-7")),
    ],
)
def test_a_number_is_read_as_people_write_it(typed, meant):
    value = Typist({"type": "number"}, 1).form({"edits.v": typed}).read()[0]["v"]
    assert jsontext.dumps(value) == meant


@pytest.mark.parametrize(
    ("was", "typed", "advice"),
    [
        (100, "1.200", "Enter 1200 or 1.2."),
        (100, "1,200", "Enter 1200 or 1.2."),
        (Decimal("9.50"), "-1.125", None),
        (100, "12.000", "Enter 12000 or 12."),
        (Decimal("1.125"), "1,135", "Enter 1135 or 1.135."),
        (Decimal("1.125"), "1.130", None),
    ],
)
def test_a_mark_before_three_digits_is_not_guessed_at(was, typed, advice):
    form = Typist({"type": "number"}, was).form({"edits.v": typed})
    value = form.read()[0]["v"]
    said = [problem.message for problem in form.problems.values()]
    assert said == ([f"This can be read in two ways. {advice}"] if advice else [])
    assert value == (was if advice else Decimal(typed))


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ([], ("v", "This must be a whole number or an object or null.")),
        (1, ("v", "1 is less than the minimum of 3.")),
        ({"by": "bank", "iban": 5}, ("v.iban", '5 is not of type "string".')),
    ],
)
def test_a_value_that_fits_no_branch_gets_a_plain_message(value, said):
    branches = [
        {"type": "integer", "minimum": 3},
        Card.model_json_schema(),
        Bank.model_json_schema(),
    ]
    schema = {"anyOf": [*branches, {"type": "null"}]}
    assert list(payloads.schema_errors(schema, value, at="v")) == [said]


def test_an_answer_left_blank_takes_the_default_that_it_shows(buyer):
    apply("""
        workflow: shop
        agent_roles:
          - role_id: shopper
            hitl_handoffs:
              - handoff_id: ask
                payload_to_human: [what]
                answers: [{name: days, schema: {type: integer, default: 30}}]
                resume_branch: go
                sla_ref: Buyers - 1 h
        """)
    handoff = opened(make_agent("bot", "shop", ["shopper"]), "ask", {"what": 1})
    page = browser_of(buyer).get(page_path(handoff))
    assert 'placeholder="Default: 30"' in page.text
    assert form_of(page)["answers.days"] == ""
    send(browser_of(buyer), handoff, outcome="approve")
    assert votes.read_decision(fresh(handoff).decision).answers == {"days": 30}


def test_a_phone_shows_every_box_of_a_wide_table(planner, engineer, make_page):
    rows = [{f"column_{n}": "some words here" for n in range(6)}]
    page = make_page(engineer, **PHONE)
    page.goto(page_path(opened(planner, "anything", {"data": rows})))
    for box in (page.get_by_label("row 1 › Column 5"), page.get_by_label("Remove Data › row 1")):
        place = box.bounding_box()
        assert place["x"] + place["width"] <= PHONE["viewport"]["width"]
    assert_accessible(page)
