from handoffs.domain import jsontext
from roles_app.models import InboxItem
from tests.gate.helpers import ok


def inbox(bot):
    """Takes and acks a key's work, and gives the bodies."""
    items = ok(bot.post("/inbox/lease", {"limit": 100}))["items"]
    for item in items:
        ok(bot.post(f"/inbox/{item['id']}/ack", {"lease": item["lease"]}))
    return [item["body"] for item in items]


def delivered(field="behavior"):
    """One field of each behavior that has reached any inbox."""
    items = InboxItem.objects.filter(type="behavior").order_by("id")
    return [jsontext.loads(item.body)[field] for item in items]
