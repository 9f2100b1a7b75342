"""A handoff as one person is shown it in Slack: whole, or else only as a link."""

from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings

from handoffs import hooks
from handoffs.delivery.slack.models import Installation
from handoffs.delivery.slack.setup import opted_in
from handoffs.domain import jsontext, masking, votes
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict
from handoffs.domain.kinds import humanize
from handoffs.domain.paths import MISSING
from handoffs.domain.states import PRIORITIES
from handoffs.pages.desk import stages
from handoffs.pages.desk.review import Review
from handoffs.pages.desk.timeline import story
from handoffs.pages.values import chat
from handoffs.queries import desk
from handoffs.queries.decisions import candidate_label, outcome_label
from handoffs.queries.handoffs import get_handoff
from handoffs.queries.seen import require_seen
from handoffs.queries.timeline import latest
from handoffs.slack import blocks, people, values
from handoffs.slack.blocks import Block, Text
from handoffs.wording.names import Names

TOO_LONG = "It is too long to show here in full."
MOST_INPUTS = 20
_RESERVED_BYTES = 1500  # for the clock, the status and the link
_BUTTON_BYTES = 400


class Shown(NamedTuple):
    """What a message showed. Its buttons and their dialogs carry it."""

    handoff: UUID
    digest: str
    seen: str  # a mark for each warning
    outcome: str = ""  # the mark of the one that was chosen, if any

    def packed(self) -> str:
        return "|".join([self.handoff.hex, *self[1:]])

    @classmethod
    def unpacked(cls, text: str) -> "Shown":
        id, digest, seen, outcome = text.split("|")
        return cls(UUID(id), digest, seen, outcome)


class Request:
    """Raises NotFound for someone who may not see it."""

    def __init__(self, app: Installation, id: UUID, person: Person) -> None:
        self.app, self.person = app, person
        self.handoff = get_handoff(person, id)
        self.review = Review(self.handoff, person, {})
        self.rules, self.names = self.review.rules, Names(person)

    @cached_property
    def why_link_only(self) -> str:
        """Blank if its values may go to this person in Slack, and can be decided there."""
        if why := self._why_private() or self._why_on_its_page():
            return why
        buttons = [outcome.label for outcome, _ in self.review.outcomes]
        try:
            is_whole = blocks.fits(self.body, spare=_RESERVED_BYTES + _BUTTON_BYTES * len(buttons))
        except values.DoesNotFit:
            return TOO_LONG
        is_whole &= all(blocks.width(each) < blocks.LABEL_LENGTH for each in buttons)
        return "" if is_whole and len(buttons) + 2 <= blocks.MOST_BUTTONS else TOO_LONG

    def _why_private(self) -> str:
        teams = opted_in()
        if self.handoff.team not in teams or teams.isdisjoint(self.person.teams):
            return "Its team does not decide in Slack."
        if settings.REQUIRE_SECOND_FACTOR and not self.app.accepts_sign_in:
            return "This site asks for a second factor."
        if people.must_sign_in(self.person):
            return "Sign in to Handrail again, so that it can check your groups."
        return ""

    def _why_on_its_page(self) -> str:
        handoff, rules, review = self.handoff, self.rules, self.review
        if review.content is None:
            return "It has been erased."
        if review.content.attachments or (review.decision and review.decision.attachments):
            return "It has attachments."
        if any(outcome.irreversible for outcome in rules.outcomes):
            return "It leads to a step that cannot be undone."
        if handoff.restored_at:
            return "It was restored from a backup, and may already have been done."
        if handoff.answer_count is not None:
            return "The agent was asked about it."
        if handoff.revises_id or rules.shows:
            return "Its page compares it with earlier decisions."
        if chat.split(review.evidence["context"])[0]:
            return "It comes with a conversation."
        if len(review.content.payload) > blocks.MOST_BYTES:
            return TOO_LONG
        answers = review.answers.declared()
        is_simple = len(answers) == len(rules.answers) and all(map(values.is_simple, answers))
        if not is_simple or len(answers) > MOST_INPUTS:
            return "It asks for answers that a dialog cannot take."
        if any(blocks.width(humanize(each)) > blocks.LABEL_LENGTH for each in rules.conditions):
            return TOO_LONG
        return TOO_LONG if len(rules.conditions) > blocks.MOST_OPTIONS else ""

    @cached_property
    def warnings(self) -> list[str]:
        """Those of the page's that leave the digest as it was."""
        handoff, found = self.handoff, []
        if desk.Standing([handoff]).is_revoked(handoff):
            found.append("Its agent has been revoked. Ask an administrator why before you approve.")
        if handoff.paused:
            found.append("Its agent is paused, and cannot act until a manager lifts the pause.")
        if desk.was_reopened_by_spec(handoff):
            found.append("It had been accepted, but a new version of the spec asks for more.")
        if desk.equal_in_run(self.person, handoff, limit=1):
            found.append("The same request has been made before in this run. It may happen twice.")
        return found

    def shown(self, outcome: str = "") -> Shown:
        marks = [*self.review.seen.split(), *map(_mark, self.warnings)]
        return Shown(self.handoff.id, self.handoff.digest, " ".join(marks), outcome)

    def require_seen(self, shown: Shown) -> None:
        require_seen(self.handoff, marks := shown.seen.split())
        for warning in self.warnings:
            if _mark(warning) not in marks:
                raise Conflict("stale_page", f"Your message did not yet say this: {warning}")

    @cached_property
    def body(self) -> list[Block]:
        """Raises DoesNotFit."""
        parts = (self._title, self._reasons, self._request, self._background)
        return [text.block() for part in (*parts, self._advice, self._progress) if (text := part())]

    def changes(self, text: Text) -> None:
        """What people changed, answered or found wrong."""
        self._write_payload(text, only_changes=True)
        self._write_choices(text)
        if reason := self.correction.get("reason"):
            text.value("What was wrong", reason)

    @property
    def correction(self) -> dict[str, Any]:
        """Empty unless its decision was marked as wrong."""
        return jsontext.loads(self.handoff.correction or "{}")

    def candidates(self) -> list[str]:
        return [self._option(each) for each in self.review.evidence["candidates"]]

    def _hidden(self, value: Any) -> Any:
        return masking.hidden(value, self.review.evidence)

    def _title(self) -> Text:
        text = Text(self.review.title)
        text.line(f"From the agent {self.handoff.agent_name}")
        if (priority := PRIORITIES[self.handoff.priority]) != "normal":
            text.value("Priority", priority.title())
        for warning in self.warnings:
            text.value("Warning", warning)
        return text

    def _reasons(self) -> Text | None:
        reasons, condition = (
            hooks.evaluator.reasons_for(self.handoff),
            self.rules.acceptance_condition,
        )
        text = Text("Why you are asked")
        for reason in reasons:
            text.line(" ".join(filter(None, [reason.sentence, reason.formula, reason.note])))
            for name, value, is_claim in reason.readings:
                said = "not sent" if value is MISSING else values.words(value)
                text.value(name, said, "says the agent" if is_claim else "")
        if not reasons:
            text.line(f"{self.rules.name} is decided by {self.names.team(self.handoff.team)}.")
        if condition:
            names = {None: "Accept only if", "tool": "Allowed use"}
            text.value(names.get(self.rules.hook, "The question"), condition)
        return text

    def _request(self) -> Text:
        text = Text("The request")
        self._write_payload(text)
        if facts := self.review.evidence.get("facts"):
            values.write(text, {"Facts that the agent claims": self._hidden(facts)})
        return text

    def _write_payload(self, text: Text, *, only_changes: bool = False) -> None:
        now, before = self._hidden(self.review.shown), self._hidden(self.review.original)
        fields = self.review.payload.fields.values()
        values.write(text, now, fields, before=before, only_changes=only_changes)

    def _option(self, option: dict[str, Any]) -> str:
        route = f": {humanize(option['condition'])}" if option.get("condition") else ""
        return " ".join(f"{candidate_label(self.rules, option)}{route}".split())

    def _advice(self) -> Text:
        evidence, text = self.review.evidence, Text()

        def write(name: str, what: str, said: dict[str, Any], *details: str) -> None:
            band = said.get("confidence_band")
            text.value(name, what, f"{band} confidence" if band else "")
            for detail in details:
                if said.get(detail):
                    text.value({"ref": "Where"}.get(detail, "It says"), said[detail])

        if advice := evidence["recommendation"]:
            write("The agent recommends", self._option(advice), advice, "rationale")
        else:
            text.line("The agent gave no recommendation.")
        for number, option in enumerate(evidence["candidates"], 1):
            write(f"Option {number}", self._option(option), option, "rationale")
        for source in evidence["sources"]:
            write("Source", source["name"], source, "ref", "note")
        if evidence["provenance_ref"]:
            text.value("Provenance", evidence["provenance_ref"])
        return text

    def _progress(self) -> Text | None:
        """Who has agreed to what, who else must, and what colleagues have written."""
        decision, text = self.review.decision, Text("So far")
        lines = stages.stage_lines(self.handoff, self.rules, self.names)
        for stage in lines:
            text.value(stage.name, stage.teams, stage.state)
        if self.rules.approvals > 1:
            text.line(f"{self.rules.approvals} people must agree{' at this stage' * bool(lines)}.")
        if decision:
            who = ", ".join(map(self.names.actor, decision.by))
            text.value("Proposed", outcome_label(self.rules, decision.outcome), who)
            self._write_choices(text)
        entries, has_earlier = latest(self.handoff, before=None)
        timeline = story(entries, self.review, self.names)
        said = [line for line in timeline if line.quote or line.files]
        if has_earlier or any(line.files for line in said):
            raise values.DoesNotFit
        for line in said:
            text.value(line.sentence, line.quote)
        return text if lines or decision or said or self.rules.approvals > 1 else None

    def _write_choices(self, text: Text) -> None:
        if not (decision := self.review.decision):
            return
        values.write(text, decision.answers, self.rules.answers)
        if decision.condition:
            text.value("Route", humanize(decision.condition))
        if (picked := votes.picked(self.review.evidence, decision.candidate)) is not None:
            text.value("Option", f"{picked + 1}. {self.candidates()[picked]}")

    def _background(self) -> Text | None:
        if (context := self.review.evidence["context"]) in (None, {}, [], ""):
            return None
        values.write(text := Text("Background, as the agent tells it"), context)
        return text


def _mark(warning: str) -> str:
    return jsontext.fingerprint(warning)[:8]
