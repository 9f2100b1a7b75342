"""A reviewer's vote, and the decision that votes make.

This checks what a vote says. Who may vote, and at which stage, is in `actions/deciding.py`.
"""

import hashlib
from datetime import datetime
from typing import Any, get_args
from uuid import UUID

import msgspec
from pydantic import Field

from handoffs.domain import input_schemas, jsontext, paths, payloads
from handoffs.domain.errors import FieldError, Invalid
from handoffs.domain.kinds import NEEDS_INFO, Outcome, Rules, humanize
from handoffs.domain.requests import Id, Name, Prose, Strict, unknown_choice
from handoffs.domain.states import BY_PERSON, EDITED, OVERRULED, UNCHANGED, Band, Origin

VOTER_LEFT = "voter_left"  # a cause of the event `handoff.moved`


class Vote(Strict):
    outcome: Name
    rationale: Prose | None = None
    answers: dict[str, Any] | None = None
    edits: dict[str, Any] | None = Field(None, description="Values by path: `items.0.price`.")
    condition: Name | None = None
    candidate: int | Name | None = Field(
        None, description="A candidate's position (from 0), id or outcome."
    )
    grant: bool = Field(False, description="Also approves later calls, as the rule's `grants` say.")
    attachments: list[Id] = Field(
        default_factory=list, max_length=50, description="Your own uploads. The agent gets them."
    )
    digest: Name | None = Field(
        None, description="The handoff's digest as it was shown. Confirms a standing proposal."
    )


class Decision(msgspec.Struct, kw_only=True):
    """Stored as JSON with the handoff, so a new field needs a default."""

    outcome: str
    decision_origin: Origin = BY_PERSON
    by: list[str] = []
    at: datetime | None = None
    rationale: str | None = None
    answers: dict[str, Any] = {}
    edits: dict[str, Any] = {}
    condition: str | None = None
    candidate: int | str | None = None
    attachments: list[UUID] | msgspec.UnsetType = msgspec.UNSET  # its voters' files, if any
    # These two are stored only where they are true.
    grant: bool | msgspec.UnsetType = msgspec.UNSET
    bulk: bool | msgspec.UnsetType = msgspec.UNSET

    def substance(self) -> list[Any]:
        """What voters must agree on."""
        return [self.outcome, self.answers, self.edits, self.condition, self.candidate]


read_decision = jsontext.decoder(Decision).decode


def digest(*shown: str) -> str:
    return "sha256:" + hashlib.sha256("\0".join(shown).encode()).hexdigest()


def edited(payload: dict[str, Any], edits: dict[str, Any]) -> dict[str, Any]:
    """The payload with edits that were already checked."""
    if edits:
        payload, edits = jsontext.loads(jsontext.encode([payload, edits]))
        for name, value in edits.items():
            paths.put(payload, paths.split(name), value)
    return payload


def judge(
    rules: Rules,
    payload: dict[str, Any],
    evidence: dict[str, Any],
    vote: Vote,
    seen: Decision | None,
    *,
    max_depth: int,
) -> tuple[Outcome, Decision]:
    """Checks a vote and says what it stands for, building on `seen`, the proposal shown."""
    outcome = rules.outcome(vote.outcome)
    if outcome is None:
        raise Invalid(unknown_choice("outcome", vote.outcome, [o.id for o in rules.outcomes]))
    if outcome.id in rules.unclear_outcomes:
        message = (
            f"The spec does not say whether '{outcome.label}' means yes or no, so it cannot be "
            "chosen. Ask an administrator to give it 'accepts: true' or 'accepts: false'."
        )
        raise Invalid.one("outcome", message, code="unclear_outcome")
    base = seen if seen and outcome.accepts else Decision(outcome=outcome.id)
    decision = Decision(
        outcome=outcome.id,
        rationale=(vote.rationale or "").strip() or None,
        answers=base.answers if vote.answers is None else vote.answers,
        condition=vote.condition or base.condition,
        candidate=base.candidate if vote.candidate is None else vote.candidate,
    )
    if vote.candidate is None and _not_chosen(rules, evidence, decision):
        decision.candidate = None  # a colleague picked it for another outcome or route
    errors = []
    if vote.grant and outcome.accepts and rules.grants:
        decision.grant = True
    elif vote.grant:
        why = "Only an approval" if rules.grants else "Only a call whose one rule has `grants`"
        errors.append(FieldError("grant", f"{why} can cover later calls."))
    if not decision.rationale and (rules.rationale_required or not outcome.accepts):
        errors.append(FieldError("rationale", "Give a reason for this decision."))
    if outcome.accepts:
        errors += _pick_errors(rules, evidence, decision) + _answer_errors(rules, decision.answers)
        try:
            decision.edits = _net_edits(
                rules, payload, evidence, base.edits, vote.edits or {}, max_depth
            )
            if decision.edits:
                result = edited(payload, decision.edits)
                errors += input_schemas.edit_errors(evidence, payload, result)
        except Invalid as invalid:
            errors += invalid.errors
    else:
        errors += [
            FieldError(name, f"'{outcome.id}' resumes nothing, so leave this out.")
            for name in ("edits", "answers", "condition", "candidate")
            if getattr(vote, name) not in (None, {})
        ]
    if errors:
        raise Invalid(errors)
    return outcome, decision


def _answer_errors(rules: Rules, answers: dict[str, Any]) -> list[FieldError]:
    blank = [
        FieldError(f"answers.{field.name}", "This field is required.")
        for field in rules.answers
        if not field.optional and _is_blank(paths.get(answers, paths.split(field.name)))
    ]
    errors = payloads.field_errors(rules.answers, answers, at="answers")
    named = dict(blank)
    return blank + [error for error in errors if error.field not in named]


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _pick_errors(rules: Rules, evidence: dict[str, Any], decision: Decision) -> list[FieldError]:
    errors = unknown_choice("condition", decision.condition, rules.conditions)
    if rules.condition_required and decision.condition is None:
        errors.append(FieldError("condition", f"Choose one of: {', '.join(rules.conditions)}."))
    if other := _not_chosen(rules, evidence, decision):
        message = f"This candidate stands for “{other}”, which you did not choose."
        errors.append(FieldError("candidate", message))
    elif decision.candidate is not None and picked(evidence, decision.candidate) is None:
        message = "This does not name exactly one of the agent's candidates. Give its position."
        errors.append(FieldError("candidate", message))
    return errors


def _not_chosen(rules: Rules, evidence: dict[str, Any], decision: Decision) -> str | None:
    """Names the outcome or route that the picked candidate stands for, if another was chosen."""
    position = picked(evidence, decision.candidate)
    if position is None:
        return None
    option = evidence["candidates"][position]
    if (outcome := rules.outcome(option["outcome"])) and outcome.id != decision.outcome:
        return outcome.label
    routes = {option["outcome"], option.get("condition")}.intersection(rules.conditions)
    return humanize(min(routes)) if routes and decision.condition not in (None, *routes) else None


def picked(evidence: dict[str, Any], candidate: int | str | None) -> int | None:
    """The position of the one candidate that a pick names."""
    found = [
        position
        for position, option in enumerate(evidence["candidates"])
        if candidate is not None and candidate in (position, option.get("id"), option["outcome"])
    ]
    return found[0] if len(found) == 1 else None


def _net_edits(
    rules: Rules,
    payload: dict[str, Any],
    evidence: dict[str, Any],
    earlier: dict[str, Any],
    later: dict[str, Any],
    max_depth: int,
) -> dict[str, Any]:
    """Both sets of edits as one against the original, without those that change nothing."""
    shown = edited(payload, earlier)
    described = input_schemas.described_fields(rules.fields, evidence, shown)
    result = payloads.apply_edits(rules, shown, later, max_depth=max_depth, described=described)
    touched = dict.fromkeys(paths.split(name) for name in (*earlier, *later))
    return {
        paths.join(path): paths.get(result, path)
        for path in touched
        if not any(path[:length] in touched for length in range(1, len(path)))
        and not jsontext.same(paths.get(payload, path), paths.get(result, path))
    }


def confirms(
    vote: Decision, proposal: Decision, payload: dict[str, Any], evidence: dict[str, Any]
) -> bool:
    """Compares effects, since one change can be written as different edits."""
    return (
        (vote.outcome, vote.condition) == (proposal.outcome, proposal.condition)
        and picked(evidence, vote.candidate) == picked(evidence, proposal.candidate)
        and jsontext.same(vote.answers, proposal.answers)
        and jsontext.same(edited(payload, vote.edits), edited(payload, proposal.edits))
    )


def own_changes(payload: dict[str, Any], vote: Decision, proposal: Decision) -> list[str]:
    """The paths at which a vote differs from the proposal. Its `edits` include those it keeps."""
    before, after = edited(payload, proposal.edits), edited(payload, vote.edits)

    def differs(path: paths.Path) -> bool:
        old, new = paths.get(before, path), paths.get(after, path)
        if old is paths.MISSING or new is paths.MISSING:
            return old is not new
        return not jsontext.same(old, new)

    found = dict.fromkeys(filter(differs, map(paths.split, [*vote.edits, *proposal.edits])))
    outermost = (p for p in found if not any(p[:depth] in found for depth in range(1, len(p))))
    return list(map(paths.join, outermost))


def agreement(rules: Rules, evidence: dict[str, Any], decision: Decision) -> str | None:
    """How a decision compares with the recommendation. Asking for more does not count."""
    advice = evidence["recommendation"]
    if advice is None or decision.outcome == NEEDS_INFO.id:
        return None
    if rules.outcome(advice["outcome"]) is None:  # it recommends a condition
        outcome = rules.outcome(decision.outcome)
        agrees, condition = bool(outcome and outcome.accepts), advice["outcome"]
    else:
        agrees, condition = decision.outcome == advice["outcome"], advice.get("condition")
    if not agrees or (condition and decision.condition not in (None, condition)):
        return OVERRULED
    if picked(evidence, decision.candidate) not in (None, advised_candidate(rules, evidence)):
        return OVERRULED
    return EDITED if decision.edits else UNCHANGED


def advised_candidate(rules: Rules, evidence: dict[str, Any]) -> int | None:
    """The position of the candidate that the recommendation stands for.

    Of those that do not contradict it, that is the one most like it, then the one that the agent
    is surest of, then the first.
    """
    advice = evidence["recommendation"]
    advised = {advice["outcome"], advice.get("condition")} - {None}
    ranked = []
    for position, option in enumerate(evidence["candidates"]):
        named = {option["outcome"], option.get("condition")}
        if not any(
            named & choices and advised & choices and not named & advised & choices
            for choices in ({outcome.id for outcome in rules.outcomes}, set(rules.conditions))
        ):
            same_reason = advice.get("rationale", "") == option.get("rationale")
            band = get_args(Band).index(option.get("confidence_band") or "unknown")
            shared = (named | {option.get("id")}) & advised
            ranked.append((-len(shared), -same_reason, band, position))
    return min(ranked)[-1] if ranked else None


def edited_fields(payload: dict[str, Any], edits: dict[str, Any]) -> list[str]:
    """The edited paths with `*` for row numbers, so that reports can group them."""
    return sorted(
        {
            paths.join(
                "*" if isinstance(paths.get(payload, path[:depth]), list) else key
                for depth, key in enumerate(path)
            )[:200]
            for path in map(paths.split, edits)
        }
    )
