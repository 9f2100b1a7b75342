"""Which person a Slack user is. Their email in the site's own workspace says so."""

from datetime import timedelta
from typing import Any

from msgspec.structs import replace
from slack_sdk import WebClient

from handoffs import clock
from handoffs.accounts.keys import active_people
from handoffs.accounts.models import User
from handoffs.delivery.slack.api import SlackError, calling
from handoffs.delivery.slack.models import Installation, Member
from handoffs.domain.callers import Person
from handoffs.domain.errors import Forbidden

VIA = "slack"
TRUSTED_FOR = timedelta(minutes=10)  # for sending. A click always asks Slack again


def clicker(web: WebClient, app: Installation, user_id: str) -> Person:
    """Raises Forbidden, with a sentence for them."""
    try:
        with calling():
            user = web.users_info(user=user_id)["user"]
    except SlackError as error:
        if error.code not in ("user_not_found", "user_not_visible"):
            raise
        user = {}
    if why := _why_not(user, app):
        raise Forbidden("not_eligible", why)
    email = _email(user)
    if (person := active_people([email]).get(email)) is None:
        raise Forbidden(
            "not_eligible",
            "Handrail has no active account with the email of your Slack profile. Ask an"
            " administrator for one.",
        )
    return replace(person, via=VIA)


def must_sign_in(person: Person) -> bool:
    """As for their API tokens: only a sign-in shows that they are still in their groups."""
    return User.objects.filter(email=person.email, groups_trusted_until__lte=clock.now()).exists()


def known_member(email: str) -> Member | None:
    return Member.objects.filter(email=email, checked_at__gt=clock.now() - TRUSTED_FOR).first()


def look_up(web: WebClient, app: Installation, email: str) -> Member:
    before = Member.objects.filter(email=email).first()
    member = Member(email=email, checked_at=clock.now())
    try:
        with calling():
            user = web.users_lookupByEmail(email=email)["user"]
    except SlackError as error:
        if error.code != "users_not_found":
            raise
        user = {}
    if not user or _email(user) != email:
        member.problem = "Nobody in the workspace has this email."
    else:
        member.problem = _why_not(user, app)
    if not member.problem:
        member.user_id, member.time_zone = user["id"], user.get("tz") or ""
        if before and before.user_id == member.user_id:
            member.channel = before.channel
        else:
            with calling():
                member.channel = web.conversations_open(users=member.user_id)["channel"]["id"]
    member.save()
    return member


def _why_not(user: dict[str, Any], app: Installation) -> str:
    # In an Enterprise Grid, a member of several workspaces has only one of them as `team_id`.
    workspaces = [user.get("team_id"), *(user.get("enterprise_user") or {}).get("teams", ())]
    if user.get("is_stranger") or app.workspace_id not in workspaces:
        return "People from another Slack workspace cannot decide here."
    if user.get("is_restricted") or user.get("is_ultra_restricted"):
        return "Guests of the Slack workspace cannot decide here."
    if user.get("deleted") or user.get("is_bot"):
        return "This Slack account is deactivated, or is a bot."
    if user.get("is_email_confirmed") is False:
        return "The email of this Slack account has not been confirmed."
    return ""


def _email(user: dict[str, Any]) -> str:
    """Lowering other letters could turn one address into another: the Kelvin sign becomes a k."""
    email = (user.get("profile") or {}).get("email") or ""
    return email.lower() if email.isascii() else email
