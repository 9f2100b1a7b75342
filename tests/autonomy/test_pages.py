from collections import Counter
from datetime import timedelta
from random import Random

import pytest
from playwright.sync_api import expect

from handoffs import clock
from handoffs.account_actions.agents import deactivate_agent
from handoffs.accounts.models import User
from roles_app.gate.trials import PastCall, try_plan
from roles_app.models import PlanState
from roles_app.queries import attention
from roles_app.spec import load
from roles_app.spec.model.autonomy import Plan
from tests import cast
from tests.autonomy.airline import AIRLINE, ASKS, EARNED, GRANTED, bags, earn
from tests.gate.helpers import Bot, ok, ruling, vote
from tests.harness import assert_accessible, assert_fits, browser_of, handrail


@pytest.mark.parametrize(("outcomes", "undecided"), [("a", 0), ("aaab", 0), ("a", 0.3)])
def test_a_trial_is_the_average_of_many_runs_of_the_plan(outcomes, undecided):
    random, plan = Random(1), Plan(after=10, sample=0.2)
    faults = [random.random() < 0.08 for _ in range(150)]
    calls = [
        PastCall(n, 1, None, "edited" * fault, 1, outcome=random.choice(outcomes))
        for n, fault in enumerate(faults)
    ]
    for n, call in enumerate(calls):
        if undecided and not call.fault and random.random() < undecided:
            calls[n] = call._replace(is_decided=False)
    trial = try_plan(plan, calls)
    saved = wrong = 0
    for _ in range(3000):
        streaks, behind = Counter(), 0
        for call in calls:
            is_sampling = streaks[call.outcome] >= plan.after
            if is_sampling and not behind and random.random() >= plan.sample:
                saved, wrong = saved + call.is_decided, wrong + bool(call.fault)
            elif not call.is_decided:
                behind = plan.after * is_sampling
            elif call.fault:
                streaks, behind = Counter(), 0
            else:
                streaks[call.outcome] += 1
                behind = max(behind - 1, 0)
    assert (trial.saved, sum(chance for _, chance in trial.let_through)) == pytest.approx(
        (saved / 3000, wrong / 3000), rel=0.03
    )


def test_replay_tries_a_plan_on_calls_in_the_order_in_which_they_came(bot, desk, tmp_path):
    *good, bad, last = (bags(bot)["handoff"] for _ in range(5))
    ok(vote(desk, bad, "reject"))
    for handoff in (*good, last):
        ok(vote(desk, handoff))
    (file := tmp_path / "airline.yaml").write_text(AIRLINE)
    lines = handrail("replay", file).stdout.splitlines()
    assert "Its plan for add-bags would have saved about 2 of 5 decisions." in lines
    assert f"  {bad} was rejected. Its chance of getting through: 90%." in lines


def look(page):
    for width, scheme in ((360, "dark"), (1366, "light")):
        page.set_viewport_size({"width": width, "height": 768})
        page.emulate_media(color_scheme=scheme)
        assert_accessible(page)
        assert_fits(page)


def test_a_manager_sees_a_proposal_and_a_live_plan_and_resets_it(api, manager, make_page, draws):
    cast.apply(AIRLINE)
    agent = Bot(api, "airline", "agent")
    agent.api = here = cast.Api(agent.agent)  # in this process, where the clock and draws are ours
    agent.get, agent.post = here.get, here.post
    clerk = cast.make_user("desk@example.org", "desk")
    desk, start = cast.Api(clerk), clock.now() - timedelta(days=2)
    for n in range(40):
        with clock.pretend(start + timedelta(minutes=n)):
            handoff = agent.call("save", {"path": f"{n}.txt", "size": 1})["handoff"]
        with clock.pretend(start + timedelta(minutes=n, seconds=30)):
            ok(vote(desk, handoff, edits={"size": 2} if n == 30 else None))
    earn(agent, desk)
    assert ruling(bags(agent)) == EARNED

    spec = load(AIRLINE.replace("bags <= 3", "bags > 3").encode(), name="x").spec
    tried = map(
        attention.proposal_document, attention.proposals(spec, attention.recent_decisions())
    )
    assert [(p["id"], p["decisions"], p["saved"]) for p in tried] == [
        ("save", 40, 13),
        ("add-bags", 0, 0),
    ]

    page = make_page(manager)
    page.goto("/dashboard/")
    page.get_by_role("link", name="Ask people less").click()
    expect(page.get_by_text("About 13 of 40 decisions")).to_be_visible()
    expect(page.get_by_text("was edited. Its chance of getting through: 90%")).to_be_visible()
    expect(page.get_by_text("On spot checks", exact=True)).to_be_visible()
    expect(page.get_by_text("Reviews after the fact are in neither figure")).to_be_visible()
    look(page)
    page.set_viewport_size({"width": 1200, "height": 768})
    table = page.get_by_role("group", name="Decisions by kind and team")
    assert table.evaluate("box => box.scrollWidth <= box.clientWidth")
    page.get_by_role("link", name="See every call that nobody reviewed").click()
    expect(page.get_by_role("link", name="Bags: 1")).to_be_visible()
    assert_accessible(page)
    assert browser_of(clerk).get(page.url).status_code == 403
    page.go_back()
    page.get_by_role("button", name="Reset Add bags").click()
    expect(page.get_by_text("because a manager reset it")).to_be_visible()
    assert ruling(bags(agent)) == ASKS


@pytest.mark.parametrize("how", ["deactivate", "remove"])
def test_unreviewed_calls_stay_listed_once_a_plan_is_stopped(how, bot, desk, manager, draws):
    earn(bot, desk)
    assert ruling(bags(bot)) == EARNED
    if how == "deactivate":
        deactivate_agent(bot.agent.id, actor="test")
    else:
        cast.apply(AIRLINE.replace("autonomy: {when: arguments.bags", "# "))
    browser, link = browser_of(manager), f"/autonomy/unreviewed/{PlanState.objects.get().id}/"
    page = browser.get("/autonomy/").text
    assert link in page
    assert 'Saved so far</span><span class="stat-value">1<' in page
    assert "Bags: 1" in browser.get(link).text


def test_a_standing_approval_is_listed_with_the_values_that_it_holds_to(bot, desk, manager):
    handoff = bot.call("save", {"content": "Free", "path": "a.txt", "size": 9})["handoff"]
    ok(vote(desk, handoff, grant=True, edits={"size": 3}))
    assert "<p>Path: a.txt, Size: 3</p>" in browser_of(manager).get("/autonomy/grants/").text


def test_a_standing_approval_lists_each_rows_values_and_no_free_ones(bot, desk, manager):
    terms = "any: [rows.*.note], at_most: [rows.*.n]"
    cast.apply(AIRLINE.replace("any: [content], at_most: [size]", terms))
    rows = [{"n": 1, "note": "Free"}, {"n": 9, "item": "Tea"}]
    ok(vote(desk, bot.call("save", {"rows": rows})["handoff"], grant=True))
    page = browser_of(manager).get("/autonomy/grants/").text
    assert "<p>Rows 1 n: 1, Rows 2 n: 9, Rows 2 item: Tea</p>" in page


def test_no_standing_approval_is_offered_where_it_would_be_refused(bot, desk):
    browser = browser_of(User.objects.get(email="desk@example.org"))
    for masked, is_offered in (("content", True), ("path", False)):
        handoff = bot.call("save", {"path": "***", "content": "***"}, masked=[masked])["handoff"]
        assert ("later calls like it" in browser.get(f"/handoffs/{handoff}/").text) is is_offered


def test_a_reviewer_gives_and_revokes_a_standing_approval(web, bot, make_page):
    call = {"path": "a.txt", "content": "One", "size": 3}
    handoff = bot.call("save", call)["handoff"]
    page = make_page(cast.make_user("desk@example.org", "desk"))
    page.goto(f"/handoffs/{handoff}/")
    expect(page.get_by_text("“Content” can be anything. “Size” can be no larger")).to_be_visible()
    look(page)
    page.get_by_role("button", name="Approve, and later calls like it").click()
    expect(page.get_by_text(", and for later calls like it.")).to_be_visible()
    assert ruling(bot.call("save", call | {"content": "Two"})) == GRANTED
    page.goto(f"/handoffs/{handoff}/")
    page.get_by_role("link", name="See or revoke").click()
    expect(page.get_by_text("1 of 5 used")).to_be_visible()
    expect(page.get_by_text("5 more")).to_have_count(0)
    look(page)
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("None is live")).to_be_visible()
    assert ruling(bot.call("save", call)) == ASKS
