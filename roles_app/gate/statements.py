"""What a run has stated about one trigger's cases, and what follows for a call or a step.

A case is told by its `case_fields`, such as an invoice's number. Facts that state none of them may
be about any case.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Literal, NamedTuple
from uuid import UUID

from handoffs.domain import jsontext
from handoffs.domain.paths import Path
from roles_app.gate import facts as fact
from roles_app.gate.facts import Facts
from roles_app.gate.locks import routing_fields
from roles_app.spec import Spec, Trigger

# An assessment is a step on which the trigger is evaluated, and `resumed` is the step behind the
# handoff. A request is a handoff or a call that went to people, and that they have not accepted.
Source = Literal["assessment", "resumed", "request", "acceptance"]


class Statement(NamedTuple):
    id: UUID
    source: Source
    facts: Facts
    at: datetime
    # Where it needs an acceptance: one of a handoff that was opened earlier does not settle it.
    owed_since: datetime | None = None
    awaits_result: bool = False


@dataclass(frozen=True)
class Cases:
    spec: Spec
    trigger: Trigger
    statements: Sequence[Statement]  # latest first

    @property
    def fields(self) -> list[Path]:
        return fact.case_fields(self.spec, self.trigger)

    def unsettled(self, sent: Facts) -> Iterator[Statement]:
        """Those that may be about the same case, and need an acceptance that it has not had."""
        fields = self.fields

        @cache
        def accepted_at(by: tuple[Path, ...]) -> dict[str, datetime]:
            accepted = (each for each in self.statements if each.source == "acceptance")
            return {_key(by, each.facts): each.at for each in reversed([*accepted])}

        for each in self.statements:
            if each.owed_since and fact.may_be_same_case(fields, each.facts, sent):
                own = fact.named(fields, each.facts)
                shared = fact.named(own, sent)
                by = shared or own
                # The acceptance may spell the case as either does.
                keys = (_key(by, facts) for facts in (each.facts, sent)[: 2 if shared else 1])
                times = (accepted_at(by).get(key) for key in keys)
                if not any(at and at >= each.owed_since for at in times):
                    yield each

    def is_in_doubt(self) -> bool:
        """Whether a low band was stated for any case since the run's latest acceptance."""
        owing = (each for each in self.statements if each.owed_since or each.source == "acceptance")
        latest = next(owing, None)
        return self.trigger.tests_bands and latest is not None and latest.source == "request"

    def about(self, sent: Facts) -> list[Statement]:
        """The steps and acceptances of a call's case. One that names none is about the latest.

        Those that name the case come first, and within each group the latest. Null names none.
        """
        fields, case = self.fields, fact.without_nulls(sent)
        stated = fact.named(fields, case)
        own, unnamed, has_moved_on = [], [], False
        for each in (each for each in self.statements if each.source != "request"):
            facts = fact.without_nulls(each.facts)
            if not fact.may_be_same_case(fields, facts, case):
                has_moved_on = True
            elif fact.named(stated, facts):
                own.append(each)
            elif not has_moved_on or fact.named(fact.named(fields, facts), case):
                unnamed.append(each)
                case = fact.merged(facts, case)
        return own + unnamed

    def values_of(self, sent: Facts) -> Facts:
        """A call's own values. Its case's steps add those that the trigger or a stage reads."""
        steps = (each for each in reversed(self.about(sent)) if each.source != "acceptance")
        read = [*fact.paths_read(self.trigger), *routing_fields(self.spec, self.trigger)]
        return fact.filled_in(read, sent, fact.merged(*(each.facts for each in steps)))

    def needs_acceptance(self, role: str, sent: Facts, *, unedited: set[UUID]) -> bool:
        """`unedited` are the acceptances in which people changed nothing that the trigger reads."""
        trigger, values = self.trigger, self.values_of(sent)
        if fact.fires_for(trigger, role, sent, values):
            return True
        names_a_field = fact.named(fact.payload_fields(self.spec, trigger), sent)
        if not (fact.paths_read(trigger) or names_a_field):
            return False  # nothing ties it to what was approved, as with work under a plan
        about = self.about(sent)
        latest = next((each for each in about if each.source == "assessment"), None)
        awaited = [latest.facts] if latest and latest.awaits_result else []
        if awaited and fact.fires_on_unstated_band(trigger, [*awaited, sent]):
            return True
        for each in about:
            if each.source == "acceptance":
                return not (fact.mentions(trigger, sent) and each.id in unedited)
            if each.source == "assessment" and not (each.owed_since or each.awaits_result):
                return False
        # Nobody has assessed its case. So it may be an approved one, with a value changed.
        has_accepted = any(each.source == "acceptance" for each in self.statements)
        return has_accepted and fact.evaluate(trigger, values).value is not False


def _key(fields: Sequence[Path], facts: Facts) -> str:
    return jsontext.value_fingerprint([fact.values_at(facts, path) for path in fields])
