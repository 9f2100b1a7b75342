"""From the manifest to a first decision, with the real commands and processes."""

import json
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from handoffs.delivery.slack import manifest, setup
from handoffs.delivery.slack.models import Installation, Post
from handoffs.encryption import decrypt
from handoffs.models import Alert, Event
from handoffs.slack import service
from roles_app.site.operations import checks, secrets
from tests.harness import CHECKOUT, assert_accessible, assert_fits, browser_of, eventually
from tests.operations import installation
from tests.slack.stand_in import APP_TOKEN, BOT_TOKEN, DOWN, OTHER_APPS_TOKEN, Slack
from tests.slack.users import words

TOKENS = {"do": "connect", "bot_token": f" {BOT_TOKEN}\n", "app_token": APP_TOKEN}


def test_the_manuals_example_takes_a_running_site_to_a_decision():
    [example] = re.findall(r"```sh\n(.*?)```", (CHECKOUT / "docs/use/slack.md").read_text(), re.S)
    with Slack() as slack, installation.Installation.make(slack.env) as site:
        server = site.serve()
        agent, clerk = site.api(site.enrol()[0], server), slack.add_user("clerk@example.org")
        assert server.named("handrail slack") == slack.calls == []
        script = f'set -e; handrail() {{ {shlex.join(site.program)} "$@"; }}\n{example}'
        env = site.env | {"BOT_TOKEN": BOT_TOKEN, "APP_TOKEN": APP_TOKEN}
        subprocess.run(["sh", "-c", script], env=env, check=True, timeout=240, **site.options)
        printed = json.loads((site.scratch / "manifest.json").read_text())
        assert set(printed["oauth_config"]["scopes"]["bot"]) == slack.scopes
        assert printed["settings"]["socket_mode_enabled"]

        path = installation.open_refund(agent)
        eventually(lambda: slack.sockets and clerk.messages, timeout=90)
        assert server.named("handrail slack")
        clerk.click(clerk.last, "Approve refund")
        assert agent.post(f"{path}/resume", wait=30).data["resume"]["branch"] == "issue-refund"
        eventually(lambda: "Accepted. You chose" in words(clerk.last))
        assert "Slack: Connected to Example Ltd." in site.run("doctor", check=False).stdout

        site.run("slack", "disconnect")
        eventually(lambda: not (slack.sockets or server.named("handrail slack")), timeout=60)
        assert (slack.faults, server.stop()) == ([], 0)
        assert not re.search("canary|Traceback|started again|slack_sdk", server.output())


def test_an_administrator_gives_the_tokens_and_a_manager_opts_a_team_in(
    slack, admin, manager, clerk
):
    team = "/notices/teams/finance/"
    assert "Deciding in Slack" not in browser_of(manager).get(team).text
    assert browser_of(manager).post(f"{team}slack/", {"do": "on"}).status_code == 409
    page = browser_of(admin).post("/admin/slack/", TOKENS, follow=True).text
    assert ("Example Ltd" in page, "canary" in page) == (True, False)
    app = Installation.objects.get()
    assert ("canary" in str(vars(app)), decrypt(app.bot_token)) == (False, BOT_TOKEN)
    assert setup.opted_in() == set()
    browser_of(manager).post(f"{team}slack/", {"do": "on"})
    assert setup.opted_in() == {"finance"}
    recorded = Event.objects.filter(type__startswith="slack.").order_by("id")
    assert [(e.type, e.actor) for e in recorded] == [
        ("slack.connected", admin.email),
        ("slack.team_set", manager.email),
    ]


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"bot_token": APP_TOKEN, "app_token": BOT_TOKEN}, "starts with xoxb-"),
        ({"bot_token": "xoxb-é\r\nHost: x"}, "has no spaces"),
        ({"bot_token": "xoxb-wrong"}, "Copy the Bot User OAuth Token again"),
        ({"app_token": "xapp-wrong"}, "Slack answered invalid_auth. Make an app-level token"),
        ({"app_token": OTHER_APPS_TOKEN}, "belongs to another Slack app"),
        ({"scope": "users:read"}, "The app lacks users:read."),
        ({"scope": "users:read.email"}, "The app lacks users:read.email"),
        ({"failure": DOWN}, "Try again in a minute"),
    ],
)
def test_tokens_that_do_not_work_are_refused_with_the_cause(slack, admin, given, why):
    slack.scopes.discard(given.get("scope"))
    slack.fail("auth.test", given.get("failure"))
    answer = browser_of(admin).post("/admin/slack/", TOKENS | given)
    assert (answer.status_code, why in answer.text, "canary" in answer.text) == (422, True, False)
    assert not Installation.objects.exists()


def test_new_tokens_of_the_same_app_keep_its_messages_and_another_apps_do_not(office, slack):
    office.open()
    setup.accept_sign_in(True, actor="test")
    setup.disconnect(actor="test")
    office.open(send=False)
    slack.connect()
    assert (Post.objects.count(), setup.installation().accepts_sign_in) == (2, True)
    Installation.objects.update(bot_id="U0OLD")
    slack.connect()
    assert (Post.objects.count(), setup.installation().accepts_sign_in) == (0, False)


def test_doctor_names_what_is_wrong(slack, refunds):
    def said():
        return [f"{level}: {message}" for level, message in checks.slack()]

    assert said() == ["ok: It is not set up."]
    slack.connect()
    assert ["No process has a socket open" in said()[0], "No team" in said()[1]] == [True, True]
    slack.fail("auth.test", "token_revoked")
    assert said()[0].startswith("problem: Not connected. bot_token: Slack answered token_revoked")


def test_managers_are_alerted_while_no_socket_can_be_opened(slack, monkeypatch):
    monkeypatch.setattr(service, "ALERT_SECONDS", 0)
    monkeypatch.setattr(service, "LOOK_SECONDS", 0.05)
    slack.connect()
    slack.fail("apps.connections.open", "invalid_auth")
    process, alerts = service.Service(setup.wanted()), Alert.objects.filter(type=setup.ALERT)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(process.run)
        thread.submit(lambda: connection.close())
        try:
            assert "invalid_auth" in eventually(alerts.first).message
            eventually(lambda: alerts.get().resolved_at)
            assert setup.why_not_connected(setup.installation()) == ""
        finally:
            process.stopping.set()


def test_the_tokens_follow_a_change_of_key(slack, settings):
    slack.connect()
    old, settings.ENCRYPTION_KEY = settings.ENCRYPTION_KEY, "another key"
    assert ("Slack's tokens" in secrets.unreadable(), setup.wanted()) == (True, None)
    settings.OLD_ENCRYPTION_KEYS = [old]
    assert secrets.reencrypt(actor="test") == 2
    settings.OLD_ENCRYPTION_KEYS = []
    assert decrypt(setup.wanted().app_token) == APP_TOKEN


def test_the_pages_are_accessible_and_fit_a_phone(slack, admin, refunds, make_page):
    page = make_page(admin, viewport={"width": 375, "height": 700})
    page.goto("/admin/slack/")
    assert page.get_by_text("Make it in Slack").get_attribute("href") == manifest.creation_url()
    assert_accessible(page)
    slack.connect("finance")
    for path in ("/admin/slack/", "/notices/teams/finance/"):
        page.goto(path)
        assert_accessible(page)
        assert_fits(page)
