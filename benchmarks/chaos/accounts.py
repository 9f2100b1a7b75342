"""The spec, the agent and the people of a run."""

from django.db import connection

from benchmarks.chaos.lives.life import AGENT
from tests.harness import handrail
from tests.slack.stand_in import APP_TOKEN, BOT_TOKEN

IN_SLACK = "chatter@example.org"


def set_up(spec, webhook_url):
    """Returns everybody's keys by name, and the webhook's secret. Django must be set up."""
    from handoffs.delivery.slack import setup
    from tests.cast import apply, key_of, make_user

    apply(spec)
    teams = {"one": "first", "two": "first", "chair": "board", "treasurer": "board"}
    people = {name: make_user(f"{name}@example.org", team) for name, team in teams.items()}
    people["manager"] = make_user("manager@example.org", is_manager=True)
    people["admin"] = make_user("admin@example.org", is_admin=True)
    keys = {name: key_of(person) for name, person in people.items()}
    make_user(IN_SLACK, "chat")
    setup.connect(BOT_TOKEN, APP_TOKEN, actor="chaos")
    setup.set_opt_in("chat", True, actor="chaos")
    connection.close()
    added = handrail("agent", "add", AGENT, "--workflow", "chaos", "--webhook", webhook_url)
    keys[AGENT], secret = added.stdout.split()
    return keys, secret
