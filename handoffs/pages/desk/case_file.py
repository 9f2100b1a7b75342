"""One handoff's part of a case file. Nothing is shortened, as it is on the decision page."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from handoffs.domain import jsontext, masking, votes
from handoffs.domain.callers import Person
from handoffs.domain.kinds import Field, humanize
from handoffs.domain.requirements import CAUSES
from handoffs.models import Attachment, Handoff
from handoffs.pages.desk.background import reasons
from handoffs.pages.desk.review import Review
from handoffs.pages.desk.sign_offs import sign_offs
from handoffs.pages.desk.timeline import story
from handoffs.pages.values import chat, prose
from handoffs.pages.values.changes import changes
from handoffs.pages.values.form import ValueForm
from handoffs.pages.values.render import Renderer
from handoffs.queries import desk
from handoffs.queries.decisions import candidate_label, outcome_label
from handoffs.queries.kinds import kind_name
from handoffs.queries.timeline import Entry, timeline
from handoffs.wording import times
from handoffs.wording.names import Names

_ADVICE = ("recommendation", "candidates", "sources")
# What people and agents wrote in an event, besides the one passage that its sentence quotes.
_WRITTEN = ("text", "rationale", "reason", "detail", "edits", "answers")
_NAME_LENGTH = 60  # characters, so that the name fits in 255 bytes


class _Names(Names):
    """Others will read the file, and on another day. So it says neither "You" nor "today"."""

    def actor(self, name: str) -> str:
        return name if name == self.reader.email else super().actor(name)

    def instant(self, at: datetime) -> str:
        return times.exact(at)


def whole(value: Any, fields: Sequence[Field] = ()) -> SafeString:
    """As labelled values if they all fit, and otherwise as JSON."""
    # Formatted text would hide how it was written, and a printed page cannot unfold it.
    fields = [msgspec.structs.replace(field, display="text") for field in fields]
    renderer = Renderer(ValueForm("value", value, fields=fields), in_form=False)
    html = renderer.html()
    if renderer.is_whole:
        return html
    return prose.code(msgspec.json.format(jsontext.dumps(value), indent=1))


def archive_name(file: Attachment) -> str:
    """Safe to unpack on any system, whatever the sender called it."""
    name = "".join(c if c.isalnum() or c in "-_." else "_" for c in file.name)
    return f"attachments/{file.id.hex[-12:]}-{name[-_NAME_LENGTH:].rstrip('.')}"


def listed(files: Iterable[Attachment]) -> list[tuple[Attachment, str]]:
    return [(file, archive_name(file)) for file in files]


def handoff_section(handoff: Handoff, reader: Person) -> tuple[str, list[Attachment]]:
    """Its HTML and its files, for a reader who may see it."""
    review, names, entries = Review(handoff, reader, {}), _Names(reader), timeline(handoff)
    files = desk.attachments(review.content.attachments) if review.content else []
    context = {
        "review": review,
        "handoff": handoff,
        "suffix": f"-{handoff.id}",
        "kind": kind_name(handoff),
        "teams": ", ".join(map(names.team, handoff.teams)),
        "outcome": outcome_label(review.rules, handoff.outcome) if handoff.outcome else "",
        "void": CAUSES.get(handoff.void_cause or ""),
        "files": listed(files),
    }
    lines = []
    for entry in entries:
        for line in story([entry], review, names):
            lines.append((line, _written(entry, line.quote, review), listed(line.files)))
            files = [*files, *line.files]
    context |= {"lines": lines, **(_content(review) if review.content else {})}
    return render_to_string("case_file/handoff.html", context), files


def _written(entry: Entry, quote: str, review: Review) -> list[tuple[str, Any]]:
    """Each with a label, or with none if it is a passage to quote."""
    found: list[tuple[str, Any]] = []
    for name in _WRITTEN:
        if isinstance(value := entry.data.get(name), str):
            found += [("", value)] if value and value != quote else []
        elif value:
            is_kept = name == "edits" and "changed" in entry.data
            found.append(("All edits so far" if is_kept else humanize(name), whole(value)))
    return found


def _content(review: Review) -> dict[str, Any]:
    evidence, rules, decision = review.evidence, review.rules, review.decision
    asked, approved = (masking.hidden(each, evidence) for each in (review.original, review.shown))
    messages, context = chat.split(evidence["context"])
    claims = {
        "Facts that the agent claimed": masking.hidden(evidence.get("facts"), evidence),
        "The agent's advice": {name: evidence[name] for name in _ADVICE if evidence[name]},
        "Background, as the agent told it": context,
    }
    found = {
        "reasons": reasons(review),
        "sign_offs": sign_offs(review),
        "request_html": whole(asked, rules.fields),
        "claims": [(name, whole(v)) for name, v in claims.items() if v not in (None, {}, [], "")],
        "turns": chat.transcript(messages, evidence, whole),
    }
    if decision and (picked := votes.picked(evidence, decision.candidate)) is not None:
        found["picked"] = candidate_label(rules, evidence["candidates"][picked])
    if decision and decision.edits:
        found["edits"] = changes(asked, approved, rules.fields)
    return found
