"""The auditor's pages show every stage, and not only the first."""

from roles_app.pages.workflows.maps import process_map
from roles_app.queries.specs import current_spec
from tests.cast import apply
from tests.conduct.test_pages import html, row
from tests.gate.office import OFFICE


def test_the_inventory_and_the_map_show_each_stage_with_its_team_and_condition(db, manager):
    apply(OFFICE)
    page = html(manager, "/workflows/office/")
    refund = row(page, "Stage 3, when arguments.amount > 2000")
    assert "Stage 1, when arguments.amount <= 500 : Clerks or Leads. Within 10 min" in refund
    assert "Board. Within 8 h. 2 different people" in refund
    assert "Stage 4, if no other applies: Leads" in refund
    assert process_map(current_spec("office"))
    assert all(words in page for words in ("1. Clerk", "3. Board", "Board · 8 h"))
