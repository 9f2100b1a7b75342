"""A handoff as one reviewer sees it, and their form as a vote."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from django.conf import settings
from pydantic import ValidationError

from handoffs import clock
from handoffs.domain import input_schemas, jsontext, paths, payloads, votes
from handoffs.domain.callers import Person
from handoffs.domain.errors import FieldError, Invalid
from handoffs.domain.kinds import NEEDS_INFO, Outcome
from handoffs.domain.paths import MISSING
from handoffs.domain.stages import Stage
from handoffs.domain.states import PENDING
from handoffs.domain.votes import Vote
from handoffs.models import Handoff
from handoffs.pages.desk import drafts, uploads
from handoffs.pages.values.changes import Change
from handoffs.pages.values.form import Problem, ValueForm
from handoffs.pages.values.typed import newlines
from handoffs.queries.decisions import summarize
from handoffs.queries.eligibility import needed_later, why_barred, why_barred_anywhere
from handoffs.queries.handoffs import content_of
from handoffs.queries.kinds import route_of, rules_of
from handoffs.queries.seen import fingerprints

_LABELS = {
    "rationale": "Reason",
    "condition": "Route",
    "candidate": "Option",
    "outcome": "Decision",
}


class Review:
    def __init__(self, handoff: Handoff, person: Person, posted: Mapping[str, str]) -> None:
        self.handoff, self.person = handoff, person
        self.rules = rules_of(handoff)
        self.content = content = content_of(handoff)
        self.original = jsontext.loads(content.payload) if content else {}
        self.evidence = jsontext.loads(content.evidence) if content else {}
        # While it is pending, this is the standing proposal.
        self.decision = votes.read_decision(handoff.decision) if handoff.decision else None
        self.shown = votes.edited(self.original, self.decision.edits if self.decision else {})
        self.is_pending = handoff.status == PENDING
        self.why_barred = why_barred(handoff, person.email) if self.is_pending else None
        in_team = not person.teams.isdisjoint(handoff.teams)
        self.is_eligible = self.is_pending and in_team and not self.why_barred
        # A claim that has run out stops nobody, whether or not the sweep has noticed.
        is_held = handoff.claimed_until is not None and handoff.claimed_until > clock.now()
        self.holder = handoff.claimed_by if is_held else None
        self.is_held_by_another = self.holder not in (None, person.email)
        self.has_voted = self.is_pending and person.email in handoff.voters
        self.can_decide = self.is_eligible and not (self.is_held_by_another or handoff.final_at)
        is_decided = not self.is_pending or handoff.final_at is not None
        self.has_decided = is_decided and person.email in handoff.voters
        self.keeps_draft = content is not None and not self.has_decided
        # What a page's form was drawn for. It is blank for a form that cannot be sent.
        self.editing = handoff.digest if self.can_decide else ""
        self._problems: dict[str, Problem] = {}
        self.posted = posted
        self.set_aside = drafts.set_aside(posted, self._carry_over())

    @property
    def sealed_proposal(self) -> str:
        """Tells `_carry_over` what the form showed."""
        assert self.decision
        return drafts.seal([self.decision.edits, self.decision.answers], str(self.handoff.id))

    def _carry_over(self) -> list[Change]:
        """Leaves in `posted` only what was typed over values that are still there to decide."""
        if not (self.posted and self.content) or (self.can_decide and not self.is_stale):
            return []
        sealed = self.posted.get("proposal")
        proposal = drafts.unseal(sealed, str(self.handoff.id)) if sealed else ({}, {})
        edits, answers = proposal or ({}, {})
        found = []
        for form, before, now in (
            (self._payload_form, votes.edited(self.original, edits), self.shown),
            (self._answers_form, answers, self._given),
        ):
            now = now if proposal and self.can_decide else MISSING
            self.posted, rows = drafts.carry_over(self.posted, form, before, now)
            found += rows
        return found

    @property
    def is_stale(self) -> bool:
        return bool(self.posted) and self.posted.get("digest") != self.handoff.digest

    @property
    def seen(self) -> str:
        """Goes in the form, and comes back as `was_seen`."""
        return " ".join(fingerprints(self.handoff))

    @property
    def was_seen(self) -> list[str]:
        return self.posted.get("seen", self.seen).split()

    @cached_property
    def why_not_manager(self) -> str | None:
        """Why a manager has none of a manager's powers over this one."""
        if not (self.person.is_manager and self.content):
            return None
        return why_barred_anywhere(self.handoff, self.person.email)

    @property
    def manages(self) -> bool:
        return self.person.is_manager and not self.why_not_manager

    @property
    def title(self) -> str:
        return summarize(self.handoff, self.original, self.evidence).title

    @property
    def outcomes(self) -> list[tuple[Outcome, str]]:
        """Each with its key, if it has one: the first that accepts, the first that does not."""
        keys = {NEEDS_INFO.id: "i"}
        offered = [o for o in self.rules.outcomes if o.id not in self.rules.unclear_outcomes]
        if self.needed_by:
            keys |= {outcome.id: "" for outcome in offered if outcome.accepts}
            offered = [o for o in offered if not o.accepts or self.an_edit_may_free_them]
        for outcome in offered:
            if (key := "a" if outcome.accepts else "r") not in keys.values():
                keys.setdefault(outcome.id, key)
        return [(outcome, keys.get(outcome.id, "")) for outcome in offered]

    @cached_property
    def needed_by(self) -> Stage | None:
        """The later stage for whose sake they may not accept the request as it stands."""
        return needed_later(self.handoff, self.person) if self.can_decide else None

    @property
    def can_keep(self) -> bool:
        """Whether a claim or a question makes it theirs."""
        return self.can_decide and not (self.has_voted or self.needed_by)

    @property
    def an_edit_may_free_them(self) -> bool:
        """Other values may do without that later stage, or without the present one."""
        present, later = route_of(self.handoff).current.stage, self.needed_by
        if not (later and payloads.editable_patterns(self.rules)):
            return False
        return later.rule != present.rule or any(s.when or s.otherwise for s in (present, later))

    @cached_property
    def payload(self) -> ValueForm:
        return self._payload_form(self.shown, self.posted)

    @cached_property
    def answers(self) -> ValueForm:
        return self._answers_form(self._given, self.posted)

    @property
    def _given(self) -> dict[str, Any]:
        return self.decision.answers if self.decision else {}

    def _payload_form(self, value: Any, posted: Mapping[str, str]) -> ValueForm:
        editable = payloads.editable_patterns(self.rules)
        fields = input_schemas.described_fields(self.rules.fields, self.evidence, value)
        form = ValueForm("edits", value, fields=fields, editable=editable, posted=posted)
        form.masked = set(map(paths.split, self.evidence.get("masked", ())))
        return form

    def _answers_form(self, value: Any, posted: Mapping[str, str]) -> ValueForm:
        return ValueForm("answers", value, fields=self.rules.answers, editable=[()], posted=posted)

    def to_read(self, prefix: str, value: Any, fields: Any = ()) -> ValueForm:
        """A form with no controls, which still remembers how much of it was asked for."""
        asked = {name: text for name, text in self.posted.items() if name.startswith("show:")}
        return ValueForm(prefix, value, fields=fields, posted=asked)

    @cached_property
    def typed(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The payload as the reviewer left it, and their edits to the payload as shown."""
        return self.payload.read()

    def vote(self, outcome_id: str) -> Vote:
        """Raises Invalid for a form that cannot be read. Whether it may stand is the action's."""
        outcome = self.rules.outcome(outcome_id)
        said: dict[str, Any] = {
            "outcome": outcome_id,
            "rationale": newlines(self.posted.get("rationale", "")),
            # A vote with no digest would stand for the original payload, whatever was shown.
            "digest": self.posted.get("digest") or "missing",
            "attachments": uploads.ticked(self.posted),
        }
        if outcome and outcome.accepts:
            candidate = self.posted.get("candidate") or None
            is_position = candidate and candidate.isdecimal() and len(candidate) < 4
            said |= {
                "edits": self.typed[1],
                "answers": self.answers.read_with_defaults(),
                "condition": self.posted.get("condition") or None,
                "candidate": int(candidate) if candidate and is_position else candidate,
            }
        if len(jsontext.encode(said)) > settings.MAX_BODY_BYTES:
            raise Invalid.one("outcome", "Your changes are too long to store. Shorten them.")
        try:
            vote = Vote(**said)
        except ValidationError as error:
            found = (FieldError(str(e["loc"][0]), e["msg"] + ".") for e in error.errors())
            raise Invalid(found) from None
        if self.problems:
            self.check(vote)  # so that everything wrong is listed at once
            raise Invalid([])
        return vote

    def check(self, vote: Vote) -> None:
        """A rehearsal, which changes nothing."""
        depth = settings.MAX_JSON_DEPTH
        votes.judge(self.rules, self.original, self.evidence, vote, self.decision, max_depth=depth)

    def blame(self, errors: Iterable[FieldError]) -> None:
        sheets = {"edits": self.payload, "answers": self.answers}
        for field, message in errors:
            prefix, _, path = field.partition(".")
            if prefix in sheets and path:
                sheets[prefix].blame(path, message)
            else:
                if field == "condition":  # the refusal lists ids, which are for programs
                    message = "Choose one of the routes."
                anchor = field if field in _LABELS else ""
                self._problems.setdefault(field, Problem(_LABELS.get(field, ""), message, anchor))

    @property
    def problems(self) -> dict[str, Problem]:
        return self.payload.problems | self.answers.problems | self._problems
