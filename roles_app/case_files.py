"""The case file: a handoff or a whole run as one zip, with a printable page and the attachments.

It is written while it is sent, a record or a chunk of a file at a time, so a long run needs no more
memory than a short one. It has what its reader could see on the site's own pages, and no more.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any
from uuid import UUID
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.db.models import Q
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.http import content_disposition_header

from handoffs import clock, db
from handoffs.actions.audit import record
from handoffs.actions.locking import as_person
from handoffs.domain import jsontext, masking, run_ids
from handoffs.domain.callers import Person
from handoffs.domain.kinds import NEEDS_INFO
from handoffs.domain.states import REJECTED
from handoffs.downloads import Download, chunks_of
from handoffs.models import Attachment, Handoff, Run
from handoffs.pages.desk.case_file import archive_name, handoff_section, listed, whole
from handoffs.queries import desk
from handoffs.queries.handoffs import can_see, with_content
from roles_app.models import Delegation, Entry
from roles_app.queries.allowed_calls import as_entries, calls_of
from roles_app.queries.checks import sent
from roles_app.queries.runs import get_run, provenance

PAGE = "case-file.html"
_RECORDS_AT_ONCE = 20  # each may hold a megabyte
# No person is ever shown an agent's state. The rest is in the record's own line.
_NOT_SHOWN = ("state", "run_id", "role", "tool", "step", "masked", "rejoin", "input_schema")
_NOTHING = Q(pk__in=[])


def handoff_case_file(id: UUID, *, reader: Person) -> Download:
    """With the call that asked for it, and the step that used it."""
    with as_person(id, reader) as (change, person):
        change.record("exported", actor=person)
    handoff = change.handoff
    run = Run.objects.get(workflow=handoff.workflow, key=handoff.run_id)
    return _download(_CaseFile(run, person, handoff), f"handoff-{id}")


def run_case_file(run_id: str, workflow: str | None, *, reader: Person) -> Download:
    run = get_run(reader, run_id, workflow)
    record("run.exported", actor=reader, subject=run_ids.subject(run.workflow, run.key))
    return _download(_CaseFile(run, reader, None), f"run-{run.id}")


def _download(case: "_CaseFile", name: str) -> Download:
    headers = {
        "Content-Disposition": content_disposition_header(True, f"case-file-{name}.zip"),
        "Cache-Control": "private, no-store",
        "X-Content-Type-Options": "nosniff",
    }
    return Download(
        lambda: filter(None, case.chunks()), content_type="application/zip", headers=headers
    )


class _Pipe(io.RawIOBase):
    """What the zip is written to. It cannot seek, so nothing that was sent is rewritten."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


class _CaseFile:
    def __init__(self, run: Run, reader: Person, only: Handoff | None) -> None:
        self.run, self.reader, self.only, self.at = run, reader, only, clock.now()
        self.files: dict[UUID, Attachment] = {}
        # Each piece may be written on another thread, which has no time zone of its own.
        zone = timezone.get_current_timezone()
        self.in_zone: Callable[[], AbstractContextManager[Any]] = partial(timezone.override, zone)

    def chunks(self) -> Iterator[bytes]:
        pipe = _Pipe()
        with ZipFile(pipe, "w") as archive:
            for name, pieces in self._members():
                info = ZipInfo(name, self.at.timetuple()[:6])
                info.external_attr = 0o644 << 16
                if name == PAGE:  # attachments are mostly compressed already
                    info.compress_type = ZIP_DEFLATED
                with archive.open(info, "w") as member:
                    for piece in pieces:
                        member.write(piece)
                        member.flush()
                        yield pipe.take()
        yield pipe.take()

    def _members(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        yield PAGE, (html.encode() for html in self._page())
        for file in self.files.values():
            yield archive_name(file), chunks_of(file)

    def _page(self) -> Iterator[str]:
        about = {"run": self.run, "only": self.only, "reader": self.reader, "at": self.at}
        with self.in_zone():
            head = render_to_string("case_file/head.html", about)
        yield head
        which, after = self._which(), None
        while True:
            db.drop_dead_connection()
            page = provenance(self.run, self.reader, after=after, limit=_RECORDS_AT_ONCE, **which)
            entries = self._entries([each["id"] for each in page.records])
            for each in page.records:
                with self.in_zone():
                    html = self._section(each, entries.get(each["id"]))
                yield html
            if page.next is None:
                break
            after = UUID(page.next)
        yield '<p class="end">End of the case file.</p></main></body></html>\n'

    def _which(self) -> dict[str, Q]:
        if self.only is None:
            return {}
        id = self.only.id
        related = Q(handoff=id) | Q(gate=id) | Q(other_gates__contains=[id])
        return {"entries": related, "handoffs": Q(id=id), "calls": _NOTHING}

    def _entries(self, ids: list[UUID]) -> dict[UUID, Entry]:
        """What agents sent, which only managers may read."""
        if not self.reader.is_manager:
            return {}
        calls = as_entries(calls_of(self.run).filter(id__in=ids))
        return {entry.id: entry for entry in (*Entry.objects.filter(id__in=ids), *calls)}

    def _section(self, each: dict[str, Any], entry: Entry | None) -> str:
        for handoff in with_content([each["id"]]) if each["type"] == "handoff" else ():
            if can_see(self.reader, handoff):
                html, files = handoff_section(handoff, self.reader)
                self.files |= {file.id: file for file in files}
                return html
        sent_back = Handoff.objects.filter(id=each["handoff"], outcome=NEEDS_INFO.id)
        is_sent_back = each["status"] == REJECTED and sent_back.exists()
        context = {"record": each, "is_sent_back": is_sent_back, **self._sent(entry)}
        return render_to_string("case_file/record.html", context)

    def _sent(self, entry: Entry | None) -> dict[str, Any]:
        if entry is None:
            return {}
        request = sent(entry)
        # The handoff's own section has the rest, with its secrets masked.
        repeated = ("context", "attachments") if entry.handoff_id else ()
        said = {
            name: masking.hidden(value, request)
            for name, value in request.items()
            if name not in (*_NOT_SHOWN, *repeated) and value not in (None, {}, [])
        }
        files = []
        if entry.type == Entry.Type.DELEGATION:
            lists = Delegation.objects.filter(entry=entry.id).values_list("attachments", flat=True)
            files = desk.attachments([id for ids in lists for id in ids])
            self.files |= {file.id: file for file in files}
        result = jsontext.loads(entry.result) if entry.result else {}
        result = {name: value for name, value in result.items() if value not in (None, {})}
        return {
            "said": said and whole(said),
            "result": result and whole(result),
            "refusal": entry.reason if entry.verdict == "deny" else "",
            "files": listed(files),
        }
