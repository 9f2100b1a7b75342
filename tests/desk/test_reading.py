"""A request reads as the agent sent it: each name as it is meant, each value whole and in place."""

import pytest

from handoffs.pages.values.changes import changes
from handoffs.pages.values.render import show
from handoffs.queries.decisions import summaries
from handoffs.queries.documents import page_path
from tests.cast import apply, make_agent, make_user, opened
from tests.desk.forms import fresh, send
from tests.harness import assert_fits, browser_of

SHOP = """
workflow: shop
agent_roles:
  - role_id: seller
    hitl_handoffs:
      - handoff_id: order
        resume_branch: ship
        sla_ref: Sales - 1 h
        payload_to_human:
          - {name: total, editable: true}
          - {name: tax, editable: true}
          - {name: ref, editable: true}
          - {name: nested, editable: true}
          - {name: fee, editable: true, schema: {type: [number, "null"]}}
          - {name: due, editable: true, schema: {type: [string, "null"]}}
          - a
          - b
          - c
          - d
          - name: lines
            editable: true
            schema:
              type: array
              items:
                type: object
                required: [price]
                properties:
                  price: {type: [number, string]}
                  note: {type: [string, "null"]}
                additionalProperties: false
"""
AMOUNT = 888888888888888888
ORDER = {
    "total": AMOUNT,
    "tax": 1,
    "ref": "0a8b8c8d-0000-4000-8000-0a8b8c8d0000",
    "nested": {"inner": {"sum": AMOUNT, "count": 1}, "count": 2},
    "fee": AMOUNT,
    "due": "2027-01-04T10:00:00+05:30",
    "a": 1,
    "b": 2,
    "c": 3,
    "d": 4,
    "lines": [{"price": "12.50", "note": None}, {"price": AMOUNT, "note": "Two boxes"}],
}
CLIPPED = """[...document.querySelectorAll("#payload .control:not(select)")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1 || box.scrollHeight > box.clientHeight)
    .map((box) => box.name)"""
LEFT_EDGES = """[...document.querySelectorAll(".records tr")]
    .map((row) => [...row.cells].map((cell) => Math.round(cell.getBoundingClientRect().left)))"""


@pytest.mark.parametrize("width", [1366, 360])
def test_each_box_shows_its_whole_value_under_its_own_heading(db, make_page, width):
    apply(SHOP)
    handoff = opened(make_agent("shop-bot", "shop", ["seller"]), "order", ORDER)
    page = make_page(
        make_user("sam@example.org", "sales"), viewport={"width": width, "height": 768}
    )
    page.goto(page_path(handoff))
    page.evaluate("document.fonts.ready")
    assert page.evaluate(CLIPPED) == []
    assert_fits(page)
    if width > 700:
        headings, *rows = page.evaluate(LEFT_EDGES)
        assert rows == [headings, headings]


@pytest.mark.parametrize(
    "key", ["-5", "1.5", "jo.doe@example.org", "src/my_file.py", "A-1007", "mW", "-rf", "DB_URL"]
)
def test_a_key_that_is_data_is_shown_as_it_was_written(key):
    assert f">{key}</dt>" in show({key: 1})
    assert f">{key}</th>" in show({"rows": [{key: 1}]})
    assert changes({key: 1}, {key: 2}).rows[0].label == key


def test_the_name_of_a_field_is_shown_as_words():
    shown = show({"order_id": 1, "ageHours": 2, "address_line_2": 3, "last4": 4})
    for label in ("Order ID", "Age hours", "Address line 2", "Last4"):
        assert f">{label}</dt>" in shown


@pytest.mark.parametrize("keys", [("amount", "Amount"), ("userId", "user_id")])
def test_two_keys_never_get_one_label(keys):
    before, after = dict.fromkeys(keys, 1), dict.fromkeys(keys, 2)
    for key in keys:
        assert f">{key}</dt>" in show(before)
        assert f">{key}</th>" in show({"rows": [before]})
    assert tuple(row.label for row in changes(before, after).rows) == keys


def test_lists_and_exports_name_an_edited_key_as_the_page_does(planner, engineer):
    handoff = opened(planner, "anything", {"data": {"-5": 1, "5": 1}})
    send(browser_of(engineer), handoff, {"edits.data.-5": "2"}, outcome="approve")
    assert summaries([fresh(handoff)])[handoff.id].edits == ("Data › -5: 1 → 2",)
