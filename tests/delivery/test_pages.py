"""The pages under /notices/."""

import re

import pytest
from django.db import connection
from playwright.sync_api import expect

from handoffs.actions.alerts import raise_alert
from handoffs.actions.claims import reassign_handoff
from handoffs.actions.sweeping import sweep
from handoffs.delivery.models import Channel, FeedItem, Preferences, TeamPreferences
from handoffs.delivery.notices import choices, feed
from handoffs.models import Event, EventContent, Notice
from tests.cast import REFUND, ago, caller, decide, make_user, opened
from tests.delivery.receivers import reply
from tests.delivery.support import tick
from tests.harness import assert_accessible, assert_fits


@pytest.fixture
def visit(client):
    def get(user, path="/notices/"):
        client.force_login(user)
        return client.get(path).text

    return get


def unread(user):
    return feed.unread_count(caller(user))


def test_a_notice_shows_to_its_team_and_to_nobody_else(visit, agent, clerk, outsider, admin):
    opened(agent, payload=REFUND | {"order_id": "<b>A-1</b>"})
    raise_alert("trial", about="x", message="For the managers alone")
    tick()
    assert "Refund 420 on order &lt;b&gt;A-1&lt;/b&gt;" in visit(clerk)
    assert "managers alone" not in visit(clerk) + visit(clerk, "/notices/?topic=alert")
    assert ">1<" in visit(clerk, "/notices/badge/")
    for other in (outsider, admin):
        assert "No notices" in visit(other)
        assert visit(other, "/notices/badge/") == ""


def test_a_notice_shows_no_more_once_its_handoff_or_its_reader_has_left(
    visit, agent, clerk, teammate, outsider
):
    moved, kept = opened(agent), opened(agent, "write-off", {"amount": 5})
    reassign_handoff(moved.id, actor=caller(clerk), team="support", reason="Theirs")
    reassign_handoff(kept.id, actor=caller(clerk), person=teammate.email, reason="Yours")
    tick()
    assert str(moved.id) in visit(outsider)
    assert "A-1007" not in visit(clerk)
    assert str(moved.id) not in visit(clerk)
    assert str(kept.id) in visit(teammate)
    teammate.teams.clear()
    assert "no longer with any of your teams" in visit(teammate)
    assert str(kept.id) not in visit(teammate)
    assert "Write off" not in visit(teammate)


def test_marking_as_read_takes_a_post_and_spares_what_came_since(client, visit, agent, clerk):
    opened(agent)
    tick()
    number = re.search(r'name="number" value="(\d+)"', visit(clerk))[1]
    assert client.get("/notices/read/", {"number": number}).status_code == 405
    assert unread(clerk) == 1
    opened(agent, "write-off", {"amount": 5})
    tick()
    client.post("/notices/read/", {"number": number})
    assert unread(clerk) == 1
    client.post("/notices/read/", {"number": 10**30})
    assert unread(clerk) == 0
    opened(agent)
    tick()
    assert unread(clerk) == 1


def test_someone_in_two_of_a_notices_teams_gets_it_once(agent):
    both = make_user("both@example.org", "finance", "finance-leads")
    with ago(minutes=1):
        handoff = opened(agent)
    Notice.objects.update(teams=["finance", "finance-leads"])
    tick()
    [entry] = feed.page_of(caller(both)).entries
    assert (entry.seen.handoffs, unread(both)) == ([handoff], 1)


def test_paging_gives_every_notice_once_and_reads_no_more_than_a_few_pages(agent, clerk):
    opened(agent)
    tick()
    with connection.cursor() as cursor:
        cursor.execute(
            """INSERT INTO delivery_bulletin (audience, topic, number, key, at, "group")
            SELECT CASE WHEN n % 50 = 0 THEN audience ELSE 'others' END, topic, number + n, n, at,
                   "group" FROM delivery_bulletin, generate_series(1, 20000) n"""
        )
        read = "SELECT pg_stat_get_xact_tuples_returned('bulletin_feed'::regclass)"
        [(before,)] = cursor.execute(read).fetchall()
        page = feed.page_of(caller(clerk))
        assert 0 < cursor.execute(read).fetchone()[0] - before < 200
    assert page.unread == 100
    numbers = [entry.number for entry in page.entries]
    while page.has_older:
        page = feed.page_of(caller(clerk), before=numbers[-1])
        numbers += [entry.number for entry in page.entries]
    ours = FeedItem.objects.filter(audience="finance").order_by("-number")
    assert numbers == list(ours.values_list("number", flat=True))


@pytest.mark.parametrize("query", ["before=x", "before=-1", f"before={10**30}", "topic=gossip"])
def test_a_bad_address_names_its_field(client, clerk, query):
    client.force_login(clerk)
    response = client.get(f"/notices/?{query}")
    assert response.status_code == 422
    assert query.partition("=")[0] in response.text


def test_managers_set_a_teams_preferences_and_only_administrators_its_addresses(
    client, receive, clerk, manager, admin
):
    new = {"name": "Chat", "address": f"json://{receive().host}/s3cret", "topics": ["breach"]}
    channel = choices.add_channel("finance", **new, actor=caller(admin))
    team = "/notices/teams/finance/"
    one = f"{team}channels/{channel.id}/"

    def statuses(user):
        client.force_login(user)
        posts = [team, one, one + "test/", team + "channels/", one + "remove/"]
        data = new | {"name": "Second", "send_titles": "on"}
        looks = [client.get(path).status_code for path in ("/notices/teams/", team)]
        return looks + [client.post(path, data).status_code for path in posts]

    assert statuses(clerk) == [403] * 7
    assert not TeamPreferences.objects.exists()
    assert statuses(manager) == [200, 200, 302, 302, 302, 403, 403]
    assert TeamPreferences.objects.get().send_titles
    assert client.post(one.replace("finance", "controllers")).status_code == 404
    assert client.post(f"{team}channels/{10**30}/").status_code == 404
    assert client.get("/notices/teams/nobody/").status_code == 404
    assert statuses(admin) == [200, 200, 302, 302, 302, 302, 302]
    assert Channel.objects.get().name == "Second"

    refused = client.post(team + "channels/", new | {"name": "Second"})
    assert (refused.status_code, "already has a channel" in refused.text) == (422, True)
    recorded = [
        *Event.objects.values_list("type", "data"),
        *EventContent.objects.values_list("text"),
    ]
    assert "channel.added" in str(recorded)
    assert "s3cret" not in refused.text + client.get(team).text + str(recorded)


def test_a_clerk_reads_notices_and_chooses_what_to_hear(make_page, agent, clerk):
    handoff = opened(agent)
    tick()
    page = make_page(clerk)
    page.goto("/notices/")
    badge = page.locator(".nav-slot .count")
    expect(badge).to_have_text("1 unread")
    expect(page.get_by_role("link", name=handoff.title)).to_be_visible()
    page.get_by_role("button", name="Mark all as read").press("Enter")
    expect(page.get_by_text("Nothing unread.")).to_be_visible()
    page.get_by_role("link", name="Preferences").press("Enter")
    page.get_by_label("Show New").uncheck()
    page.get_by_label("Overdue by mail").select_option("No")
    page.get_by_role("button", name="Save preferences").press("Enter")
    expect(page.get_by_text("Your preferences are saved.")).to_be_visible()
    expect(page.get_by_label("Overdue by mail")).to_have_value("no")
    assert Preferences.objects.get().mail == {"breach": False}
    page.goto("/notices/")
    expect(page.get_by_text("No notices")).to_be_visible()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1366), ("dark", 375)])
def test_every_page_is_accessible(make_page, receive, smtp, agent, clerk, scheme, width):
    boss = make_user("boss@example.org", "finance", is_manager=True, is_admin=True)
    for name, answer in (("#finance-approvals", reply()), ("On call", reply(404))):
        address = f"json://{receive(answer).host}/"
        choices.add_channel("finance", name=name, address=address, actor=caller(boss))
    with ago(minutes=61):
        opened(agent)
    decide(clerk, opened(agent, priority="urgent"))
    tick()
    choices.mark_read(feed.NEWEST, actor=caller(boss))
    for number in range(8):
        opened(agent, payload=REFUND | {"order_id": f"B-{number}"})
    raise_alert("trial", about="x", message="The team controllers has nobody to decide.")
    sweep()
    tick()
    page = make_page(boss, color_scheme=scheme, viewport={"width": width, "height": 800})
    for path in ("", "?topic=assignment", "preferences/", "teams/", "teams/finance/"):
        assert page.goto(f"/notices/{path}").status == 200
        assert_accessible(page)
        assert_fits(page)
