"""Connecting the site to Slack, opting teams in, and whether it works."""

import re
from datetime import timedelta
from typing import Any

from django.db import transaction

from handoffs import clock, db
from handoffs.actions.alerts import resolve_alerts
from handoffs.actions.audit import record
from handoffs.delivery.endpoints import require_admin
from handoffs.delivery.notices.choices import team_name
from handoffs.delivery.slack.models import Installation, Member, OptIn, Post
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict, FieldError, Invalid
from handoffs.encryption import encrypt, readable
from handoffs.models import Alert
from handoffs.queries.site import site_state

ALERT = "slack_failing"
SILENT_AFTER = timedelta(seconds=20)


def installation() -> Installation | None:
    """None unless it has tokens."""
    return Installation.objects.exclude(bot_token="").first()


def wanted() -> Installation | None:
    """Not while a restored site is held: it may be a copy, and would take the real one's clicks."""
    app = installation()
    if app is None or site_state().held_since:
        return None
    return app if readable(app.bot_token) and readable(app.app_token) else None


def opted_in() -> set[str]:
    return set(OptIn.objects.values_list("team", flat=True))


def why_not_connected(app: Installation) -> str:
    """Blank while clicks and messages get through."""
    if site_state().held_since:
        return "It stays off while the site is held after a restore."
    if app.problem:
        return app.problem
    if app.connected_at is None or clock.now() - app.connected_at > SILENT_AFTER:
        return "No process has a socket open. One starts beside the deliveries worker."
    return ""


def connect(bot_token: str, app_token: str, *, actor: Person | str) -> Installation:
    """Asks Slack whether the tokens work, so call it outside a transaction."""
    require_admin(actor)
    tokens = {"bot_token": bot_token.strip(), "app_token": app_token.strip()}
    if errors := [
        FieldError(name, f"This token starts with {start}, and has no spaces.")
        for name, start in (("bot_token", "xoxb-"), ("app_token", "xapp-"))
        if not re.fullmatch(f"{start}[!-~]{{1,500}}", tokens[name])
    ]:
        raise Invalid(errors)
    from handoffs.delivery.slack.api import check_tokens

    whose = check_tokens(**tokens)
    with transaction.atomic():
        db.lock("handrail.slack")
        # Another app cannot change this one's messages, and its sign-in has not been accepted.
        same: dict[str, Any] = {name: whose[name] for name in ("workspace_id", "bot_id")}
        if Installation.objects.exclude(**same).delete()[0]:
            Post.objects.all().delete()
        Member.objects.all().delete()
        fields = whose | {name: encrypt(token) for name, token in tokens.items()}
        app, _ = Installation.objects.update_or_create(**same, defaults=fields | {"problem": ""})
        data = {"workspace": app.workspace_id, "name": app.workspace_name}
        record("slack.connected", actor=actor, subject="site", data=data)
    return app


@transaction.atomic
def disconnect(*, actor: Person | str) -> None:
    require_admin(actor)
    _change(bot_token="", app_token="", connected_at=None, problem="")
    resolve_alerts(Alert.objects.filter(type=ALERT), actor=actor)
    record("slack.disconnected", actor=actor, subject="site")


@transaction.atomic
def accept_sign_in(accepted: bool, *, actor: Person | str) -> None:
    require_admin(actor)
    _change(accepts_sign_in=accepted)
    record("slack.sign_in_set", actor=actor, subject="site", data={"accepted": accepted})


@transaction.atomic
def set_opt_in(team: str, wanted: bool, *, actor: Person | str) -> None:
    operator = Person(str(actor), frozenset(), is_manager=False, is_admin=True)
    team_name(team, actor=actor if isinstance(actor, Person) else operator)
    if not wanted:
        OptIn.objects.filter(team=team).delete()
    elif installation():
        OptIn.objects.get_or_create(team=team)
    else:
        raise _not_connected()
    record("slack.team_set", actor=actor, subject=f"team:{team}", data={"opted_in": wanted})


def _change(**fields: object) -> None:
    if not Installation.objects.exclude(bot_token="").update(**fields):
        raise _not_connected()


def _not_connected() -> Conflict:
    return Conflict("no_slack", "Slack is not set up. An administrator gives its tokens first.")
