"""What a run had assessed for a handoff whose payload lacks a value that its trigger reads."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from django.db.models import Max, Q, QuerySet

from handoffs.domain.paths import MISSING, Path
from handoffs.models import Handoff
from handoffs.queries.handoffs import approved_payload
from roles_app.gate import facts as fact
from roles_app.gate.facts import Facts, facts_in, merged, values_at
from roles_app.gate.history import Assessed
from roles_app.gate.rulings import ALLOW
from roles_app.models import Entry
from roles_app.spec import Spec, Trigger

MOST_READ = 1000


class _Step(NamedTuple):
    asked: Facts
    reported: Facts
    is_erased: bool

    @property
    def facts(self) -> Facts:
        return merged(self.asked, self.reported)

    def names(self, fields: Sequence[Path]) -> bool:
        return bool(fact.named(fields, fact.without_nulls(self.facts)))


def assessed_for(
    spec: Spec, handoff: Handoff, trigger: Trigger, unshown: Sequence[Path], before: datetime
) -> Assessed:
    """The steps of its case that led to it, or else those that followed it.

    An agent may assess several cases and then ask about each. So these go back from the latest
    to the handoff before that one, or to the last time that the resumed step was taken. If none
    of those names its case, the latest earlier step that does is added.
    """
    run = {"workflow": handoff.workflow, "run_id": handoff.run_id}
    steps = Entry.objects.filter(**run, type=Entry.Type.STEP, at__lt=before)
    fired = Q(owes__contains=[trigger.kind])
    acts = Q(verdict=ALLOW, subject=handoff.branch) & ~fired
    sources = steps.filter(Q(verdict=ALLOW) | fired, subject__in=trigger.sources).exclude(acts)
    led_to_it = sources.filter(at__lte=handoff.opened_at)
    if acted_at := steps.filter(acts, at__lt=handoff.opened_at).aggregate(at=Max("at"))["at"]:
        sources = sources.filter(at__gt=acted_at)
    if latest := sources.filter(at__lte=handoff.opened_at).aggregate(at=Max("at"))["at"]:
        sources = sources.filter(at__lte=latest)
        earlier = Handoff.objects.filter(**run, kind=handoff.kind, opened_at__lt=latest)
        if asked_at := earlier.aggregate(at=Max("opened_at"))["at"]:
            sources = sources.filter(at__gt=asked_at)
    fields, case = fact.case_fields(spec, trigger), merged(approved_payload(handoff))
    own = [step for step in _read(sources) if fact.may_be_same_case(fields, step.facts, case)]
    naming = fact.named(fields, fact.without_nulls(case))
    if naming and not any(step.names(naming) for step in own):
        same = (s for s in _read(led_to_it) if fact.may_be_same_case(fields, s.facts, case))
        own += islice((step for step in same if step.names(naming)), 1)
    stated = [facts for step in own for facts in (step.asked, step.reported)]
    erased = [MISSING] if any(step.is_erased for step in own) else []
    values = {path: [v for facts in stated for v in values_at(facts, path)] for path in unshown}
    return Assessed(
        trigger, {path: found or erased for path, found in values.items() if found or erased}
    )


def _read(steps: QuerySet[Entry]) -> Iterator[_Step]:
    """Latest first."""
    for request, result in steps.order_by("-at").values_list("request", "result")[:MOST_READ]:
        yield _Step(merged(facts_in(request)), merged(facts_in(result)), is_erased=request is None)
