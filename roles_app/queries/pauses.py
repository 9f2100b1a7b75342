"""What a pause must cover in order to stop the work that an entry records."""

from handoffs.queries.pauses import Activity
from roles_app.models import Entry


def activity_of(entry: Entry) -> Activity:
    """A pause of either end stops a delegation. A sub-agent's call is its spawner's."""
    roles = [entry.role, *([entry.subject] if entry.type == Entry.Type.DELEGATION else [])]
    kind = f"tool:{entry.subject}" if entry.type == Entry.Type.TOOL else None
    return Activity(entry.workflow, entry.agent_id, roles, kind)
