"""Whether a pause stops something. The hot calls ask, so this is raw SQL.

Whatever gives an agent permission asks the SQL function `handrail_paused` in its own transaction,
after its other locks. That takes a shared lock, and a new pause waits for it before it answers. So
a request either commits before the pause is acknowledged, or sees it. A mere read uses `covers`.
"""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q

from handoffs import db
from handoffs.models import Event, Handoff, Pause
from handoffs.queries.timeline import entries

STARTED = "pause.started"


def covers(workflow: str, agent: str, roles: str, kind: str = "NULL") -> str:
    """SQL for whether the pause `p` covers this work. The arguments are SQL too."""
    return f"""p.workflow = {workflow} AND (p.agent_id IS NULL OR p.agent_id = {agent})
        AND (p.role IS NULL OR p.role = ANY({roles})) AND (p.kinds IS NULL OR {kind} ~* p.kinds)"""


def any_in_force(condition: str) -> str:
    return f"EXISTS (SELECT FROM handoffs_pause p WHERE p.ended_at IS NULL AND {condition})"


# For statements in which `h` is a handoff.
COVERS_HANDOFF = covers("h.workflow", "h.agent_id", "ARRAY[h.role]", "h.kind")
HANDOFF_IS_PAUSED = any_in_force(COVERS_HANDOFF)
# For statements that take `Activity.params`.
_ACTIVITY = ("%(workflow)s", "%(agent)s::int8", "%(roles)s::text[]", "%(kind)s::text")
IS_STOPPED = f"handrail_paused({', '.join(_ACTIVITY)})"
LOOKS_STOPPED = any_in_force(covers(*_ACTIVITY))  # takes no lock

ANY_IN_FORCE = f"SELECT {any_in_force('true')}"
_STOPS_HANDOFF = """
    SELECT handrail_paused(workflow, agent_id, ARRAY[role], kind)
    FROM handoffs_handoff WHERE id = %s"""


class Activity(NamedTuple):
    """Something that an agent asks to do. A pause of any of its roles stops it."""

    workflow: str
    agent: int
    roles: Sequence[str]
    kind: str | None = None  # `tool:NAME`, or a handoff's kind

    @property
    def params(self) -> dict[str, object]:
        return {**self._asdict(), "roles": list(self.roles)}

    @property
    def question(self) -> db.Call:
        """Its one value is whether this is paused."""
        return f"SELECT {IS_STOPPED}", self.params

    def is_paused(self) -> bool:
        return bool(db.query(*self.question)[0][0])


def activity_of(handoff: Handoff) -> Activity:
    return Activity(handoff.workflow, handoff.agent_id, [handoff.role], handoff.kind)


def question_about(handoff_id: UUID) -> db.Call:
    """As `Activity.question`, for a handoff that has not been read yet."""
    return _STOPS_HANDOFF, [handoff_id]


def covered_by_any(workflow: str) -> Q:
    """COVERS_HANDOFF for the ORM. It is empty where the workflow has no pause."""
    found = Q()
    for pause in Pause.objects.filter(workflow=workflow, ended_at=None):
        narrowing = {"agent": pause.agent_id, "role": pause.role, "kind__iregex": pause.kinds}
        found |= Q(workflow=workflow, **{name: to for name, to in narrowing.items() if to})
    return found


class Listed(NamedTuple):
    pause: Pause
    reason: str | None  # None once it has been erased


def in_force(workflow: str | None = None) -> list[Listed]:
    """Oldest first."""
    pauses = Pause.objects.filter(ended_at=None)
    pauses = pauses.filter(workflow=workflow) if workflow else pauses
    return with_reasons(list(pauses.select_related("agent").order_by("id")))


def with_reasons(pauses: Sequence[Pause]) -> list[Listed]:
    events = Event.objects.filter(
        subject__in={f"workflow:{pause.workflow}" for pause in pauses},
        type=STARTED,
        data__pause__in=[str(pause.id) for pause in pauses],
    )
    reasons = {entry.data["pause"]: entry.data.get("reason") for entry in entries(events)}
    return [Listed(pause, reasons.get(str(pause.id))) for pause in pauses]
