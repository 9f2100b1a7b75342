"""The acceptances of a trigger's handoff that still stand, and whether a tool has used each."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import Exists, F, Func, OuterRef, Q

from handoffs.domain.states import ACCEPTED, BY_FALLBACK, EARNED, PENDING
from handoffs.models import Handoff
from roles_app.gate.facts import Facts, differences
from roles_app.gate.history import Acceptance
from roles_app.gate.rulings import DENY
from roles_app.models import Entry, PlannedHandoff
from roles_app.queries.bands import MOST_FIRINGS_READ
from roles_app.queries.history import acceptances
from roles_app.spec import Spec, Trigger


class Standing(NamedTuple):
    acceptance: Acceptance
    opened_at: datetime
    used: bool  # by another call of the same tool

    def fits(self, statements: Sequence[Facts]) -> bool:
        return not any(name for facts in statements for name in differences(self.acceptance, facts))


def standing_acceptances(
    spec: Spec, trigger: Trigger, call: Entry, before: datetime
) -> list[Standing]:
    """The latest in the call's run, latest first.

    An outcome with a branch of its own says to do something else, and is left out.
    """
    own = Handoff.objects.filter(workflow=spec.workflow, run_id=call.run_id, kind=trigger.kind)
    if trigger.main_branch:
        own = own.filter(branch=trigger.main_branch)
    elif trigger.branches[1:]:
        own = own.exclude(origin=BY_FALLBACK)
    own = own.filter(hooked=False, status=ACCEPTED, void_cause=None, corrected_at=None)
    lapsed = PlannedHandoff.objects.filter(
        handoff=OuterRef("id"), restarts__lt=F("state__restarts"), state__restarted_at__lt=before
    )
    own = own.exclude(Exists(lapsed), ~Q(collected_at__lt=before), origin=EARNED)
    own = own.filter(ended_at__lt=before).order_by("-opened_at")
    rows = own.values_list("id", "opened_at", _is_used(call, before))[:MOST_FIRINGS_READ]
    kept = {each.id: each for each in acceptances(spec, [id for id, *_ in rows], 0, before)}
    return [Standing(kept[id], opened_at, used) for id, opened_at, used in rows if id in kept]


def _is_used(call: Entry, before: datetime) -> Exists:
    """A call that waits for someone keeps its acceptance, and gives it back if it can never run."""
    calls = Entry.objects.filter(workflow=call.workflow, run_id=call.run_id, type=Entry.Type.TOOL)
    calls = calls.filter(
        Q(subject__iexact=call.subject) | Q(subject=""), at__lt=before
    )  # or erased
    may_run = Q(handoff__status__in=(PENDING, ACCEPTED), handoff__void_cause=None)
    calls = calls.filter(may_run | Q(handoff=None) | Q(handoff__collected_at__isnull=False))
    acceptance = Func(OuterRef("id"), template="ARRAY[%(expressions)s]")
    return Exists(
        calls.filter(other_gates__contains=acceptance).exclude(Q(id=call.id) | Q(verdict=DENY))
    )
