"""Why a handoff was asked for: the rule, policy or trigger, with the values that it read.

Nothing is stored for this. It is worked out from the version of the spec that the handoff was
opened under, and from what the agent sent then.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from handoffs.domain import jsontext, masking, paths
from handoffs.domain.kinds import Rules, humanize
from handoffs.domain.reasons import Reading, Reason
from handoffs.models import Handoff, Kind
from handoffs.queries.handoffs import approved_payload
from handoffs.queries.kinds import route_of, rules_by_id
from roles_app.gate.facts import merged
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import ALLOW, sentences
from roles_app.gate.stages import condition_of
from roles_app.gate.tools import asking_rules, values_of
from roles_app.models import Entry
from roles_app.queries.checks import sent
from roles_app.queries.specs import spec_of
from roles_app.spec import Condition, Role, Spec, Trigger
from roles_app.spec.wording import in_words

_MOST_STEPS_READ = 20
Values = Mapping[str, Any]


def reasons_for(handoff: Handoff) -> list[Reason]:
    """For a handoff that has not been erased."""
    rules = rules_by_id(handoff.definition_id)
    spec = spec_of(Kind.objects.values_list("version", flat=True).get(id=handoff.definition_id))
    evidence = jsontext.loads(handoff.content.evidence)
    asked = jsontext.loads(handoff.content.payload)
    call = Entry.objects.filter(handoff=handoff.id, type=Entry.Type.TOOL).first()

    def readable(payload: dict[str, Any], *, as_call: bool) -> _Values:
        shown = masking.hidden(payload, evidence)
        if call and as_call:
            facts = sent(call).get("facts") or evidence.get("facts", {})
            pairs = ((payload, facts), (shown, masking.hidden(facts, evidence)))
            calls = (
                ToolCall.model_construct(tool=call.subject, arguments=a, facts=f) for a, f in pairs
            )
            real, masked = (values_of(each, call.role) for each in calls)
            return _Values(rules, real, masked, claimed=True)
        return _Values(rules, payload, shown, claimed=False)

    found: list[Reason] = []
    if call and (role := spec.roles.get(call.role)):
        found += _of_call(spec, role, call, readable(asked, as_call=True))
    elif rules.hook is None and (trigger := spec.triggers.get(rules.id)):
        found += _of_trigger(trigger, handoff, rules, readable(asked, as_call=False))
    # Stages follow a reviewer's edits, so they read the values as they now stand.
    now = readable(approved_payload(handoff), as_call=rules.hook is not None)
    for stage in (progress.stage for progress in route_of(handoff).stages):
        if condition := condition_of(stage):
            name = stage.name or humanize(stage.id)
            found.append(now.reason(f"The stage “{name}” is needed", condition))
    return found


class _Values:
    """What conditions read, and the same with its secrets masked."""

    def __init__(self, rules: Rules, real: Values, shown: Values, *, claimed: bool) -> None:
        self.real, self.shown, self.claimed = real, shown, claimed
        self.labels = {field.name: field.label for field in rules.fields}

    def label(self, name: str) -> str:
        bare = name.removeprefix("arguments.").removeprefix("facts.")
        return self.labels.get(bare) or humanize(bare)

    def reason(self, lead: str, condition: Condition, note: str = "") -> Reason:
        words = in_words(condition, self.label)
        if self.real and condition.evaluate(self.real).value is None:
            note = sentences("That could not be worked out, so a person is asked to be safe", note)
        readings = tuple(
            Reading(
                self.label(name), paths.get(self.shown, paths.split(name)), self._is_claim(name)
            )
            for name in condition.names
            if self.shown and name not in ("arguments", "facts")
        )
        sentence = f"{lead} when {words}." if words else f"{lead} when"
        notes = sentences(condition.note[:1].upper() + condition.note[1:], note)
        return Reason(sentence, "" if words else condition.text, notes, readings)

    def _is_claim(self, name: str) -> bool:
        return self.claimed and name.partition(".")[0] not in ("arguments", "tool", "role")


def _of_call(spec: Spec, role: Role, call: Entry, values: _Values) -> Iterator[Reason]:
    tool = f"“{humanize(call.subject)}”"
    for rule in asking_rules(role, call.subject, values.real):
        if rule.ask_when and not rule.ask_when.always:
            yield values.reason(f"{tool} needs a person", rule.ask_when)
        elif rule.autonomy:
            yield Reason(f"{tool} needs a person until the agent earns trust, and in spot checks.")
        elif rule.kind and rule.kind.grants:
            yield Reason(f"{tool} needs a person, and no standing approval covers this call.")
        else:
            yield Reason(f"{tool} always needs a person.")
    for policy in role.policies:
        lead = f"The policy “{policy.name or humanize(policy.id)}” asks a person"
        for own in (r for r in policy.rules if f"confirm:{policy.id}:{r.id}" in call.flags):
            note = sentences(own.reason, policy.message)
            limits = " or ".join(map(str, own.limits))
            past = f" past a limit of {limits}" if limits else ""
            if own.condition and not own.condition.always:
                yield values.reason(lead + past, own.condition, note)
            else:
                yield Reason(f"{lead}{past or ' for such calls'}.", note=note)
    for kind in filter(None, map(spec.declared_kind, call.owes)):
        yield Reason(f"The agent made this call while “{kind.name}” still had to be decided.")


def _of_trigger(
    trigger: Trigger, handoff: Handoff, rules: Rules, payload: _Values
) -> Iterator[Reason]:
    if (condition := trigger.condition) is None:
        return
    if condition.always:
        yield Reason("The workflow always asks a person here.", note=sentences(condition.note))
    elif not condition.checked:
        yield Reason(sentences(f"The agent is told when to ask: {condition.text}"))
    elif fired := _firing(trigger, handoff):
        step, facts = fired
        real = facts and {**facts, "facts": facts, "role": trigger.role}
        shown = masking.hidden(facts, jsontext.loads(handoff.content.evidence))
        values = _Values(rules, real, real and {**real, **shown, "facts": shown}, claimed=True)
        yield values.reason(f"The step “{humanize(step)}” needs a person", condition)
    elif condition.evaluate(payload.real).value is True:
        yield payload.reason("The workflow asks a person", condition)
    else:
        unread = _Values(rules, {}, {}, claimed=False)
        note = "No recorded step set that off, so the agent chose to ask."
        yield unread.reason("The workflow asks a person", condition, note)


def _firing(trigger: Trigger, handoff: Handoff) -> tuple[str, dict[str, Any]] | None:
    """The step that last made this handoff owed, with its facts over those of the steps before."""
    steps = Entry.objects.filter(
        workflow=handoff.workflow, run_id=handoff.run_id, type=Entry.Type.STEP
    ).order_by("-id")
    fired = steps.filter(owes__contains=[trigger.kind], at__lte=handoff.opened_at).first()
    if fired is None:
        return None
    # As at the gate, a trigger inherits facts only from the latest pass through each source.
    before = steps.filter(id__lt=fired.id, verdict=ALLOW, subject__in=trigger.sources)
    latest = {fired.subject: fired}
    for entry in before[:_MOST_STEPS_READ]:
        latest.setdefault(entry.subject, entry)
    layers = []
    for entry in reversed(latest.values()):
        result = jsontext.loads(entry.result) if entry.result else {}
        branch = {"branch": entry.branch} if entry.branch else {}
        layers += [sent(entry).get("facts", {}), result.get("facts", {}), branch]
    return fired.subject, merged(*layers)
