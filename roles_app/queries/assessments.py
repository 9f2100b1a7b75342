"""What a run had assessed for a handoff whose payload lacks a value that its trigger reads."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Max, Q

from handoffs.domain import jsontext
from handoffs.domain.paths import MISSING, Path
from handoffs.models import Handoff
from roles_app.gate.facts import merged, values_at
from roles_app.gate.history import Assessed
from roles_app.gate.rulings import ALLOW
from roles_app.models import Entry
from roles_app.spec import Trigger

MOST_READ = 1000


def assessed_for(
    handoff: Handoff, trigger: Trigger, unshown: Sequence[Path], before: datetime
) -> Assessed:
    """The steps that led to it, or else those that followed it.

    An agent may assess several cases and then ask about each. So these go back from the latest
    to the handoff before that one, or to the last time that the resumed step was taken.
    """
    run = {"workflow": handoff.workflow, "run_id": handoff.run_id}
    steps = Entry.objects.filter(**run, type=Entry.Type.STEP, at__lt=before)
    fired = Q(owes__contains=[trigger.kind])
    acts = Q(verdict=ALLOW, subject=handoff.branch) & ~fired
    sources = steps.filter(Q(verdict=ALLOW) | fired, subject__in=trigger.sources).exclude(acts)
    if acted_at := steps.filter(acts, at__lt=handoff.opened_at).aggregate(at=Max("at"))["at"]:
        sources = sources.filter(at__gt=acted_at)
    if latest := sources.filter(at__lte=handoff.opened_at).aggregate(at=Max("at"))["at"]:
        sources = sources.filter(at__lte=latest)
        earlier = Handoff.objects.filter(**run, kind=handoff.kind, opened_at__lt=latest)
        if asked_at := earlier.aggregate(at=Max("opened_at"))["at"]:
            sources = sources.filter(at__gt=asked_at)
    rows = list(sources.order_by("-at").values_list("request", "result")[:MOST_READ])
    stated = [merged(jsontext.loads(body).get("facts", {})) for row in rows for body in row if body]
    erased = [MISSING] if any(request is None for request, _ in rows) else []
    values = {path: [v for facts in stated for v in values_at(facts, path)] for path in unshown}
    return Assessed(
        trigger, {path: found or erased for path, found in values.items() if found or erased}
    )
