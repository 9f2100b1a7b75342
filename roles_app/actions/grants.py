"""Standing approvals: giving, using and revoking them, under the role's lock.

A call that a grant covers is a hot call, so finding the grant is raw SQL.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from handoffs import clock, db
from handoffs.accounts.keys import PEOPLE, people_in
from handoffs.actions.audit import record
from handoffs.actions.changes import Change
from handoffs.domain import grants, jsontext
from handoffs.domain.callers import SYSTEM, Person
from handoffs.domain.errors import Forbidden, Invalid, NotFound
from handoffs.domain.grants import GrantTerms
from handoffs.domain.stages import Stage
from handoffs.domain.states import ACCEPTED
from handoffs.models import Handoff
from handoffs.queries.handoffs import approved_payload, get_handoff
from handoffs.queries.kinds import rules_by_id
from roles_app.actions.ledger import lock_role
from roles_app.gate.requests import ToolCall
from roles_app.gate.tools import facts_read
from roles_app.models import Entry, Grant
from roles_app.queries.autonomy import unrevoked_grants
from roles_app.queries.checks import parent_of, request_of
from roles_app.queries.lifetimes import Asker, State, asker_query, ending
from roles_app.queries.requirements import call_with
from roles_app.queries.specs import current_spec, spec_of
from roles_app.spec import Spec

_LIVE = f"""
    FROM roles_app_grant g JOIN handoffs_handoff h ON h.id = g.handoff_id
    WHERE g.fixed = %s AND g.revoked_at IS NULL AND g.expires_at > %s AND g.uses < g.max_uses
      AND g.rule_digest = %s AND h.status = '{ACCEPTED}' AND h.void_cause IS NULL"""
_COVERING = f"SELECT {db.columns(Grant, 'g')}, h.opened_at {_LIVE} ORDER BY g.expires_at"
_GIVERS = f"{PEOPLE} AND u.email = ANY(ARRAY(SELECT g.granted_by {_LIVE}))"


def _parts(spec: Spec, terms: GrantTerms, entry: Entry, call: ToolCall) -> tuple[str, Any]:
    """The fingerprint of all that must be as approved, and the numbers that may be smaller."""
    fixed, ceilings = grants.split(terms, call.arguments)
    targets = [None if names is None else sorted({*names}) for names in (call.reads, call.writes)]
    stated = [facts_read(spec.roles[entry.role], call), targets, call.operation, call.agent_version]
    whose = [entry.agent_id, entry.role, entry.sub_agent, entry.run_id, entry.subject]
    return jsontext.value_fingerprint([*whose, fixed, *stated]), ceilings


def check_grant(change: Change, person: Person) -> None:
    """A grant that could cover nothing is refused, so that nobody believes that it does."""
    handoff = change.handoff
    entry, rule = Entry.objects.get(handoff=handoff.id), (handoff.role, handoff.kind)
    rules, call = rules_by_id(handoff.definition_id), request_of(entry, ToolCall)
    if rules.id != handoff.kind:
        raise Invalid.one("grant", "This tool has no rule of its own. Approve this call alone.")
    if rules.grants and grants.hides_a_fixed_value(rules.grants, call.arguments, call.masked):
        message = "It has a hidden value, so later calls cannot be compared. Approve it alone."
        raise Invalid.one("grant", message)
    digest = spec_of(entry.version_id).rule_digests.get(rule)
    if digest is None or digest != current_spec(handoff.workflow).rule_digests.get(rule):
        raise Invalid.one("grant", "Its rule has changed since. Approve this call alone.")
    if (team := rules.sla.team) not in person.teams:
        message = f"Later calls go to {team}, so only its members can approve them ahead."
        raise Invalid.one("grant", message)


def promise(change: Change, terms: GrantTerms, giver: str) -> None:
    """For an undo window, so that it can be revoked there. It covers nothing until accepted."""
    _store(change.handoff, terms, giver, change.handoff.final_at or change.now)


def give(change: Change, terms: GrantTerms, *, was_promised: bool) -> None:
    handoff = change.handoff
    if was_promised and not unrevoked_grants().filter(handoff=handoff.id).exists():
        return
    grant = _store(handoff, terms, str(handoff.decided_by), change.now)
    change.record(
        "granted", actor=grant.granted_by, max_uses=grant.max_uses, until=grant.expires_at
    )


def _store(handoff: Handoff, terms: GrantTerms, giver: str, start: datetime) -> Grant:
    entry = Entry.objects.get(handoff=handoff.id)
    spec = current_spec(handoff.workflow)
    call = call_with(spec, entry, approved_payload(handoff))
    fixed, ceilings = _parts(spec, terms, entry, call)
    grant = Grant(
        handoff_id=handoff.id,
        entry_id=entry.id,
        rule_digest=spec_of(entry.version_id).rule_digests[handoff.role, handoff.kind],
        fixed=fixed,
        ceilings=jsontext.dumps(ceilings),
        granted_by=giver,
        granted_at=start,
        expires_at=start + timedelta(seconds=terms.max_time),
        max_uses=terms.max_uses,
    )
    grant.save()
    return grant


class Search:
    """For a grant that covers one call. Run `queries` with the role locked, and then `use`."""

    def __init__(self, spec: Spec, entry: Entry, call: ToolCall) -> None:
        self.entry, kind = entry, spec.kind(entry.role, f"tool:{entry.subject}")
        self.asker = Asker(entry.workflow, entry.run_id, entry.agent_id, entry.role, entry.at)
        self.queries: list[db.Call] = []
        if kind is None or kind.grants is None:
            return
        if grants.hides_a_fixed_value(kind.grants, call.arguments, call.masked):
            return
        fixed, self.ceilings = _parts(spec, kind.grants, entry, call)
        wanted = [fixed, clock.now(), spec.rule_digests[kind.role, kind.id]]
        self.queries = [(_COVERING, wanted), (_GIVERS, wanted), asker_query(self.asker)]

    def use(self, read: list[db.Rows], stage: Stage, batch: db.Batch) -> Grant | None:
        """Takes one use of a grant, if any covers the call."""
        if not self.queries:
            return None
        rows, givers, state = read[0], people_in(read[1]), State(*read[2][0])
        for row in rows:
            grant = db.build(Grant, row[:-1])
            giver = givers.get(grant.granted_by)
            if (
                grants.is_within(self.ceilings, jsontext.loads(grant.ceilings))
                and giver
                and not giver.teams.isdisjoint(stage.teams)
                and self._work_lives(grant, state, asked_at=row[-1])
            ):
                grant.uses += 1
                batch.update(grant, ("uses",))
                return grant
        return None

    def _work_lives(self, grant: Grant, state: State, *, asked_at: datetime) -> bool:
        """A grant ends with the work that asked for it, as any approval does."""
        asker, sub_agent = self.asker._replace(asked_at=asked_at), self.entry.sub_agent
        parent = parent_of(Entry.objects.get(id=grant.entry_id)) if state.has_delegations else None
        return not ending(
            asker, state, given_at=grant.granted_at, sub_agent=sub_agent, parent=parent
        )


def revoke_grant(id: UUID, *, actor: Person) -> Grant:
    """Revoking twice is no error."""
    get_handoff(actor, id)
    own = Grant.objects.filter(handoff=id).select_related("handoff")
    if (grant := own.first()) is None:
        raise NotFound("grant")
    if not (actor.is_manager or actor.email == grant.granted_by):
        raise Forbidden("not_eligible", "Only its giver or a manager can revoke it.")
    revoke_each(own, "revoked", actor)
    return own.get()


def revoke_covering(spec: Spec, faulty: Handoff, cause: str) -> None:
    """A grant that covers a call which a person has found wrong would allow its near copies.

    `spec` is today's, since every live grant has its terms, whichever version the call met.
    """
    kind = spec.kind(faulty.role, faulty.kind)
    if kind is None or kind.grants is None:
        return
    lock_role(faulty.workflow, faulty.role)
    entry = Entry.objects.get(handoff=faulty.id)
    if entry.request is None:
        return
    call = request_of(entry, ToolCall)
    if cause == "corrected":  # what ran was wrong, with any edits
        call = call_with(spec, entry, approved_payload(faulty))
    fixed, ceilings = _parts(spec, kind.grants, entry, call)
    others = unrevoked_grants().exclude(handoff=faulty.id)
    alike = others.filter(fixed=fixed).values_list("handoff", "ceilings")
    ids = [id for id, most in alike if grants.is_within(ceilings, jsontext.loads(most))]
    revoke_each(Grant.objects.filter(handoff__in=ids), cause)


def revoke_each(found: QuerySet[Grant], cause: str, actor: object = SYSTEM) -> None:
    names = ("handoff__workflow", "handoff__role", "handoff")
    for workflow, role, id in found.filter(revoked_at=None).order_by(*names).values_list(*names):
        with transaction.atomic():
            lock_role(workflow, role)
            if Grant.objects.filter(handoff=id, revoked_at=None).update(revoked_at=clock.now()):
                record("handoff.grant_revoked", actor=actor, handoff_id=id, data={"cause": cause})


def revoke_all() -> None:
    """After a restore, which may have lost a revocation, or some uses."""
    revoke_each(unrevoked_grants(), "restored")


def revoke_changed(spec: Spec) -> None:
    own = unrevoked_grants().filter(handoff__workflow=spec.workflow)
    revoke_each(own.exclude(rule_digest__in=spec.rule_digests.values()), "rule_changed")


def erase(handoffs: Sequence[UUID]) -> None:
    Grant.objects.filter(handoff__in=handoffs).update(fixed="", ceilings="{}", max_uses=0)
