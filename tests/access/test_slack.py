"""Slack is one more door: who is sent what through it, and whose click counts."""

import json

from handoffs.accounts.models import User
from handoffs.models import Event
from tests.access import rights
from tests.access.world import CLAIM, planted, secrets
from tests.cast import opened
from tests.slack.fixtures import _workspace, slack  # noqa: F401
from tests.slack.users import buttons

NAMES = sorted(rights.PEOPLE | {"former"})


def test_nobody_sees_or_decides_in_slack_what_is_not_theirs(world, slack):  # noqa: F811
    users = {name: slack.add_user(getattr(world, name).email) for name in NAMES}
    users["visitor"] = slack.add_user("visitor@example.org")
    User.objects.filter(id=world.former.id).update(is_active=False)
    slack.connect("finance", "support", "managers")
    claim = opened(
        world.agent,
        "approve-claim",
        CLAIM,
        state={"memory": planted("state")},
        context=planted("context"),
        recommendation={"outcome": "approve", "rationale": planted("advice")},
    )
    slack.send()
    message, events = users["clerk"].last, Event.objects.filter(handoff=claim)
    words = [*rights.READERS, *secrets(world)]

    def shown(*seen):
        return {word for word in words if word in json.dumps(seen)}

    impostors = [
        slack.add_user(world.clerk.email, **fields)
        for fields in ({"is_restricted": True}, {"team_id": "T0THER"}, {"is_bot": True})
    ]
    users["clerk"].click(message, "Reject…")
    dialog = users["clerk"].dialog
    for user in [*impostors, *(user for name, user in users.items() if name != "clerk")]:
        seen = list(user.messages)
        for label in buttons(message):
            user.click(message, label)
            seen += [user.told(), user.dialog]
        user.dialog = dialog
        seen.append(errors := user.submit({"Reason": "Not mine"}))
        assert (shown(seen), bool(errors), events.count()) == (set(), True, 1), user.email

    own = {word for word, readers in rights.READERS.items() if "clerk" in readers}
    assert {"canary-title", "canary-payload", "canary-advice"} <= shown(message, dialog) <= own
    users["clerk"].click(message, "Approve")
    assert events.latest("id").type == "handoff.accepted"
