"""The earlier decisions in a run that a kind `shows`, and what has changed since them.

The spec lets the reader see their outcome, edits and reason, even if another team decided them. Of
their other values the reader sees only those that this request has too.
"""

from typing import Any, NamedTuple

from handoffs.domain import jsontext, masking, paths, votes
from handoffs.domain.kinds import Rules, humanize
from handoffs.domain.paths import MISSING, Path
from handoffs.domain.states import ACCEPTED, CANCELLED
from handoffs.models import Handoff
from handoffs.pages.desk.review import Review
from handoffs.pages.values.changes import MOST_CHANGES, Changes, changes
from handoffs.queries.decisions import outcome_label
from handoffs.queries.handoffs import can_see, content_of, with_content
from handoffs.queries.kinds import kind_name, rules_of

MOST_OF_A_KIND = 3


class SignOff(NamedTuple):
    name: str
    handoff: Handoff | None = None  # None where the run has none of this kind
    is_linked: bool = False
    outcome: str = ""
    decision: votes.Decision | None = None
    edits: Changes | None = None
    differences: Changes | None = None  # None where no value could be compared
    is_erased: bool = False
    has_older: bool = False


def sign_offs(review: Review) -> list[SignOff]:
    """Newest first within each kind."""
    own, found = review.handoff, []
    others = Handoff.objects.filter(workflow=own.workflow, run_id=own.run_id).exclude(id=own.id)
    others = others.exclude(status=CANCELLED).order_by("-opened_at")
    if own.ended_at:
        others = others.filter(opened_at__lt=own.ended_at)
    for kind in review.rules.shows:
        ids = list(others.filter(kind=kind).values_list("id", flat=True)[: MOST_OF_A_KIND + 1])
        latest = [_sign_off(earlier, review) for earlier in with_content(ids[:MOST_OF_A_KIND])]
        if ids[MOST_OF_A_KIND:]:
            latest[-1] = latest[-1]._replace(has_older=True)
        found += latest or [SignOff(humanize(kind.removeprefix("tool:")))]
    return found


def _sign_off(earlier: Handoff, review: Review) -> SignOff:
    rules, content = rules_of(earlier), content_of(earlier)
    found = SignOff(kind_name(earlier), earlier, can_see(review.person, earlier))
    if not (earlier.outcome and earlier.decision):
        return found
    decision = votes.read_decision(earlier.decision)
    found = found._replace(outcome=outcome_label(rules, earlier.outcome), decision=decision)
    if content is None:
        return found._replace(is_erased=True)
    evidence = jsontext.loads(content.evidence)

    def masked(values: dict[str, Any]) -> Any:
        return masking.hidden(masking.hidden(values, evidence), review.evidence)

    asked = jsontext.loads(content.payload)
    approved = masked(votes.edited(asked, decision.edits))
    found = found._replace(edits=changes(masked(asked), approved, rules.fields))
    if earlier.status != ACCEPTED:
        return found
    now = masked(review.shown)
    if not (shared := _shared(_paths(rules, approved), _paths(review.rules, now))):
        return found
    rows, has_more = [], False
    for path in shared:
        differing = changes(_only(approved, path), _only(now, path), review.rules.fields)
        rows += differing.rows
        if has_more := differing.has_more or len(rows) > MOST_CHANGES:
            break
    return found._replace(differences=Changes(rows[:MOST_CHANGES], has_more))


def _paths(rules: Rules, payload: dict[str, Any]) -> list[Path]:
    """What a request speaks of. A declared field counts even if it was left out."""
    if rules.any_payload:
        return [(key,) for key in payload]
    return [paths.split(field.name) for field in rules.fields]


def _shared(one: list[Path], other: list[Path]) -> list[Path]:
    """Where one has `site` and the other `site.depth`, they share `site.depth`."""

    def within(these: list[Path], those: set[Path]) -> list[Path]:
        return [p for p in these if any(p[:end] in those for end in range(1, len(p) + 1))]

    return list(dict.fromkeys([*within(other, set(one)), *within(one, set(other))]))


def _only(payload: dict[str, Any], path: Path) -> Any:
    value = paths.get(payload, path)
    for key in reversed(path):
        value = {} if value is MISSING else {key: value}
    return value
