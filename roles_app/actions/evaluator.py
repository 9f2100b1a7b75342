"""The evaluator that `handoffs` asks about every handoff, and the events that prompt a review."""

from functools import lru_cache, partial
from typing import Any
from uuid import UUID

from handoffs import db, hooks
from handoffs.actions.approvals import is_unused, review_each, review_unused
from handoffs.domain import paths
from handoffs.domain.errors import Conflict, Invalid
from handoffs.domain.kinds import Rules
from handoffs.domain.reasons import Reason
from handoffs.domain.requirements import Judge
from handoffs.domain.stages import Stage
from handoffs.models import Handoff
from handoffs.queries.handoffs import named_parent
from handoffs.queries.kinds import rules_by_id
from roles_app.actions.ledger import DomainEvent
from roles_app.gate.rulings import judge_role
from roles_app.gate.stages import Unroutable, stages_of
from roles_app.models import Entry
from roles_app.queries.checks import parent_of
from roles_app.queries.lifetimes import Asker, State, ending, state_of, state_query
from roles_app.queries.reasons import reasons_for
from roles_app.queries.requirements import requirements
from roles_app.queries.specs import current, spec_of
from roles_app.queries.statements import case_was_refused

_ENDINGS = ("run.completed", "delegation.cancelled", "delegation.failed", "delegation.delivered")
_OPENINGS = ("tool.pending", "tool.confirmed", "delegation.pending", "step.pending")


class SpecEvaluator(hooks.Evaluator):
    def stages_of(self, rules: Rules, payload: dict[str, Any]) -> list[Stage]:
        try:
            return stages_of(rules, payload)
        except Unroutable as error:
            # A value that is missing is the likeliest cause.
            found = sorted(
                error.names, key=lambda n: paths.get(payload, paths.split(n)) is not paths.MISSING
            )
            field = ".".join(["payload", *found[:1]])
            raise Invalid.one(field, str(error), code="unevaluable") from None

    def state_query(self, id: UUID) -> db.Call:
        return state_query(id)

    def version_in(self, read: db.Rows) -> int:
        return State(*read[0]).version_id

    def judge_of(self, handoff: Handoff, read: db.Rows | None = None) -> Judge:
        h = handoff
        asker = Asker(h.workflow, h.run_id, h.agent_id, h.role, h.opened_at)
        state = State(*read[0]) if read else state_of(asker, handoff.id)
        spec = spec_of(state.version_id)
        entry = Entry.objects.get(id=state.entry_id) if state.entry_id else None
        # Notifications outlive their work. Where the role is gone, `requirements` says so.
        notifies = rules_by_id(handoff.definition_id).hook in ("anomaly", "finding", "review")
        if not notifies and not judge_role(spec, handoff.role):
            void = ending(
                asker,
                state,
                given_at=handoff.ended_at,
                used=not is_unused(handoff),
                sub_agent=entry.sub_agent if entry else None,
                parent=_parent(handoff, entry) if state.has_delegations else None,
            )
            if void:
                raise void
        return partial(requirements, spec, handoff, entry)

    def reasons_for(self, handoff: Handoff) -> list[Reason]:
        return reasons_for(handoff)

    def case_was_refused(self, handoff: Handoff) -> bool:
        return case_was_refused(current(handoff.workflow).spec, handoff)

    def require_live_work(self, handoff: Handoff, version_id: int) -> None:
        """Only a role that can be given delegated work pays for the query."""
        h = handoff
        if rules_by_id(h.definition_id).hook not in (None, "step"):
            return  # a check has asked this already, or it is a notification
        if h.role in _workers(version_id):
            asker = Asker(h.workflow, h.run_id, h.agent_id, h.role, h.opened_at)
            void = ending(asker, state_of(asker), given_at=None, parent=named_parent(handoff))
            if void and void.cause == "delegation_ended":
                raise Conflict(void.cause, void.detail)


def _parent(handoff: Handoff, entry: Entry | None) -> UUID | None:
    return parent_of(entry) if entry else named_parent(handoff)


@lru_cache(maxsize=256)
def _workers(version_id: int) -> frozenset[str]:
    return frozenset(id for giver in spec_of(version_id).roles.values() for id in giver.targets)


def review_after(event: DomainEvent, batch: db.Batch) -> None:
    """Takes out of the queues what can no longer resume, as soon as that is so."""
    entry = event.entry
    if event.name in _ENDINGS:
        review_unused(workflow=entry.workflow, run_id=entry.run_id)
    opened = entry.handoff_id if event.name in _OPENINGS else None
    # A version that was applied while this was being opened could not see it.
    if opened and current(entry.workflow).version_id != entry.version_id:
        review_each([opened])
