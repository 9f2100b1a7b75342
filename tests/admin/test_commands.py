import base64
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext

import pytest
from click.testing import CliRunner
from django.db import connection

from handoffs.account_actions import teams
from handoffs.accounts.keys import authenticate
from handoffs.accounts.models import Agent, Key, Team, User
from handoffs.encryption import decrypt
from handoffs.models import Endpoint
from roles_app.site import cli
from tests.admin.helpers import (
    give_second_factor,
    log_in,
    new_password,
    signed_in_as,
    with_password,
)
from tests.cast import apply
from tests.harness import handrail

PERMITS = """
workflow: permits
agent_roles:
  - {role_id: intake}
  - {role_id: drafter}
  - {role_id: engineer, accountability_attribution: human}
"""


@pytest.fixture
def run(db, monkeypatch):
    """A command in this process, which is much quicker than a real one."""
    monkeypatch.setattr(cli, "database", nullcontext)
    return lambda *args: CliRunner().invoke(cli.main, args, catch_exceptions=False)


def test_the_add_commands_print_only_what_a_script_needs(transactional_db, refunds, client):
    link = handrail("user", "add", " Clerk@Example.org", "--team", "Finance", "--manager").stdout
    assert client.get(link.strip()).status_code == 200

    token = handrail("token", "add", "CLERK@example.org").stdout
    person = authenticate(token.removesuffix("\n"))
    assert (person.email, person.teams) == ("clerk@example.org", {"finance", "managers"})

    hook = "http://127.0.0.1:9/hook"
    added = handrail("agent", "add", "bot", "--workflow", "refunds", "--webhook", hook)
    key, secret = added.stdout.splitlines()
    assert authenticate(key).roles == ("support-agent",)
    assert len(base64.b64decode(secret.removeprefix("whsec_"), validate=True)) == 32
    endpoint = Endpoint.objects.get()
    assert (decrypt(endpoint.url), decrypt(endpoint.secret)) == (hook, secret)


@pytest.mark.django_db(transaction=True)
def test_a_person_is_added_while_a_spec_makes_the_same_team(run, monkeypatch):
    rule = "{tool_id: t, invocation_rule: human-approval, sla_ref: Legal - 1 h}"
    spec = PERMITS.replace("intake}", f"intake, tool_authorities: [{rule}]}}")
    add_team, applying = teams.add_team, []

    def apply_spec():
        try:
            apply(spec)
        finally:
            connection.close()

    def add_team_late(*args, **kwargs):
        applying.append(pool.submit(apply_spec))
        wait(applying, timeout=1)
        return add_team(*args, **kwargs)

    monkeypatch.setattr(teams, "add_team", add_team_late)
    with ThreadPoolExecutor(1) as pool:
        result = run("user", "add", "ann@example.org", "--team", "legal")
    applying[0].result()
    assert "Added ann@example.org" in result.stderr
    assert [team.slug for team in User.objects.get().teams.all()] == ["legal"]


def test_the_managers_team_is_never_a_stored_membership(run):
    result = run("user", "add", "head@example.org", "--team", "Managers", "--team", "legal")
    user = User.objects.get()
    assert user.is_manager
    assert [team.slug for team in Team.objects.all()] == ["legal"]
    assert "Made the team legal" in result.stderr

    assert "legal" in run("user", "change", user.email, "--leave", "managers").stdout
    assert not User.objects.get().is_manager


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("user add nobody --team new", "Enter an email address"),
        ("user add \u212aim@example.org", "Enter an email address"),
        ("user add CLERK@example.org --team new", "has an account already"),
        ("user add new@example.org --team a/b", "Write a team as a spec does"),
        ("user add new@example.org --name a\udcffb", "control characters"),
        ("user change clerk@example.org --leave nowhere", "does not exist"),
        ("user link nobody@example.org", "no such person"),
        ("token add nobody@example.org", "no such person"),
        ("token add clerk@example.org --days 0", "from 1 to 366 days"),
        ("token revoke clerk@example.org 99999999999999999999", "no such token"),
        ("agent add bot --workflow nowhere", "Choose from permits, refunds"),
        ("agent add bot --workflow permits", "Choose from intake, drafter"),
        ("agent add bot --workflow permits --role nobody", "has no role nobody"),
        ("agent add bot --workflow permits --role intake --role engineer", "a person's role"),
        ("agent add bot --workflow refunds --webhook ftp://127.0.0.1/", "Give a whole URL"),
        ("agent add REFUND-BOT --workflow refunds", "has an agent called"),
        ("agent rotate nobody", "no agent called nobody"),
    ],
)
def test_a_refused_command_says_why_and_stores_nothing(run, clerk, agent, command, cause):
    apply(PERMITS)
    before = [model.objects.count() for model in (User, Team, Agent, Key)]
    result = run(*command.split())
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr
    assert [model.objects.count() for model in (User, Team, Agent, Key)] == before


def test_an_operator_can_let_a_locked_out_administrator_back_in(run, admin, client):
    give_second_factor(with_password(admin))
    run("user", "remove-second-factor", admin.email)
    client.post(run("user", "link", admin.email).stdout.strip(), new_password())
    assert signed_in_as(client) == admin.email


def test_people_and_tokens_can_be_listed_and_taken_away(run, clerk, client):
    with_password(clerk)
    token = run("token", "add", clerk.email, "--label", "Nightly report").stdout.strip()
    listed = run("token", "list").stdout
    assert "Nightly report" in listed
    assert token not in listed
    run("token", "revoke", clerk.email, listed.splitlines()[1].split()[0])
    assert authenticate(token) is None

    run("user", "deactivate", clerk.email)
    assert "deactivated" in run("user", "list").stdout
    run("user", "reactivate", clerk.email)
    log_in(client, clerk.email)
    assert signed_in_as(client) == clerk.email


def test_an_agents_key_can_be_rotated_revoked_and_given_again(run, agent):
    second = run("agent", "rotate", "refund-bot", "--overlap", "1").stdout.strip()
    assert authenticate(agent.key) == authenticate(second) is not None
    third = run("agent", "rotate", "refund-bot").stdout.strip()
    assert [bool(authenticate(key)) for key in (agent.key, second, third)] == [False, False, True]

    run("agent", "revoke", "refund-bot")
    assert "deactivated" in run("agent", "list").stdout
    fourth = run("agent", "reactivate", "refund-bot").stdout.strip()
    assert authenticate(third) is None
    assert authenticate(fourth).id == agent.id
