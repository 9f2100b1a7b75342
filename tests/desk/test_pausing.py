"""A night manager stops a runaway agent from a phone."""

from playwright.sync_api import expect

from handoffs.models import Handoff
from tests.cast import REFUND, opened
from tests.harness import assert_accessible, assert_fits

PHONE = {"width": 360, "height": 740}


def test_one_button_stops_an_agent_and_another_clears_its_queue(
    api, make_page, manager, clerk, agent, rival
):
    first, *_ = (opened(agent) for _ in range(3))
    spared = opened(rival)
    phone = make_page(manager, viewport=PHONE, color_scheme="dark")
    phone.goto("/")
    phone.get_by_role("link", name="Pause").click()
    phone.get_by_role("button", name="Pause refund-bot").click()
    banner = phone.get_by_role("complementary", name="Pauses")
    expect(banner).to_contain_text("Paused: the agent refund-bot in refunds.")
    assert_fits(phone)
    assert_accessible(phone)
    request = {"kind": "approve-refund", "payload": REFUND}
    assert api(agent).post("/handoffs", request).data["code"] == "paused"

    desk = make_page(clerk)
    desk.goto("/")
    expect(desk.get_by_text("Agent paused")).to_have_count(3)
    expect(desk.get_by_role("link", name="Manage pauses")).to_have_count(0)
    desk.goto(f"/handoffs/{first.id}/")
    expect(desk.get_by_text("This work of the agent refund-bot is paused.")).to_be_visible()
    assert_accessible(desk)

    phone.on("dialog", lambda dialog: dialog.accept())
    phone.get_by_role("button", name="Cancel 3 pending").click()
    expect(phone.get_by_text("Nothing is left pending: 3 cancelled.")).to_be_visible()
    assert list(Handoff.objects.filter(status="pending")) == [spared]
    phone.get_by_role("button", name="Lift the pause").click()
    expect(banner).to_have_count(0)
    assert api(agent).post("/handoffs", request).status_code == 201
