"""A kind of handoff: all that this app needs to know from a workflow's spec.

These structs are stored as JSON with each spec version, so a new field needs a default.
"""

import re
from typing import Any, Literal

import msgspec

from handoffs.domain.exclusions import Exclusion
from handoffs.domain.grants import GrantTerms
from handoffs.domain.slas import Sla
from handoffs.domain.stages import Stage

# The id of a workflow, role, step, kind or team.
ID = re.compile(r"\w[\w.-]{0,99}")

# A review after the fact has a kind that starts so. Its agent never sees it.
REVIEW = "review:"

Display = Literal["auto", "text", "markdown", "code", "diff", "link"]


class Field(msgspec.Struct, frozen=True, kw_only=True):
    """A value in a payload, an answer, a brief or a deliverable."""

    name: str  # a dotted path
    label: str = ""
    help: str = ""
    schema: Any = None  # JSON Schema; None takes any JSON
    optional: bool = False
    editable: bool = False
    display: Display = "auto"


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    label: str
    accepts: bool = True
    branch: str | None = None  # what an acceptance resumes
    irreversible: bool = False


NEEDS_INFO = Outcome(id="needs-info", label="Ask for more information", accepts=False)


class Rules(msgspec.Struct, frozen=True, kw_only=True):
    """One kind. `role` and `id` together are unique in a version."""

    id: str
    role: str
    name: str  # the kind's name for people, with no payload value in it
    sla: Sla
    outcomes: tuple[Outcome, ...]  # NEEDS_INFO is the last of them
    title: str = ""  # with `{field}` placeholders
    steps: tuple[str, ...] = ()
    fields: tuple[Field, ...] = ()
    any_payload: bool = False  # takes fields besides the declared ones, as a tool's arguments do
    editable: tuple[str, ...] = ()  # paths besides the editable fields; `*` is any row
    acceptance_condition: str = ""
    shows: tuple[str, ...] = ()  # the kinds whose decisions in the same run are on its page
    answers: tuple[Field, ...] = ()
    rationale_required: bool = False
    approvals: int = 1
    stages: tuple[Stage, ...] = ()  # as declared; `sla` and `approvals` are then the first one's
    not_by: tuple[Exclusion, ...] = ()  # where it has `stages`, each has these two instead
    assign_to: str = ""
    conditions: tuple[str, ...] = ()  # the role's branch conditions that a reviewer may pick
    condition_required: bool = False
    judgment: bool = False  # needs a recommendation or candidates, and a source
    on_expiry: str | None = None  # the outcome to fall back to
    undo_window: int = 0  # the seconds for which a decision is only a vote
    unclear_outcomes: tuple[str, ...] = ()  # they may mean yes or no, so nobody can choose them
    has_plan: bool = False  # an agent can earn spot checks
    grants: GrantTerms | None = None  # a reviewer may also approve later calls
    hook: str | None = None  # for a reserved kind, its name in `handoffs.hooks`
    direct: bool = True  # an agent may open it itself, and not only through the gate

    @property
    def all_stages(self) -> tuple[Stage, ...]:
        """The declared ones, or else the single stage that its SLA and quorum make."""
        if self.stages:
            return self.stages
        stage = Stage(
            id=self.id,
            sla=self.sla,
            approvals=self.approvals,
            not_by=self.not_by,
            assign_to=self.assign_to,
            rule=self.id,
        )
        return (stage,)

    def outcome(self, id: str) -> Outcome | None:
        return next((outcome for outcome in self.outcomes if outcome.id == id), None)


def humanize(name: str) -> str:
    """`fwc_overlay.ageHours` as `Fwc overlay age hours`."""
    spaced = re.sub(r"(?<=[a-z0-9])[A-Z](?=[a-z])", lambda m: " " + m[0].lower(), name)
    words = re.sub(r"[-_.:\s]+", " ", spaced).strip() or name
    return words[:1].upper() + words[1:]
