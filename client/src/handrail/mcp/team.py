"""The MCP tools with which roles give each other work, and finish it.

A host may send a call again, so each of these can be repeated and changes nothing the second time.
"""

import asyncio
import hashlib
from collections.abc import Iterator
from functools import partial

from handrail import briefs, values
from handrail.client import AsyncHandrail
from handrail.errors import HandrailError
from handrail.mcp.offers import PENDING, TEXT, THEN_WAIT, Offer, object_of, sentences
from handrail.results import Work
from handrail.wire import Json, given, new_key, segment

_SEVERITY = {"enum": ["low", "medium", "high", "critical"]}
_FINDINGS_KEPT = 50
_SENT_BACK = "This was handed in and sent back. Call `take_brief` to read what to correct."


class Team:
    def __init__(self, handrail: AsyncHandrail, wait: float) -> None:
        self._handrail, self._wait = handrail, wait
        self._salt = new_key()
        self._own_run, self._finished = f"run-{new_key()}", False
        self._taking = asyncio.Lock()
        self._brief: Work | None = None  # the last one taken
        self._working = False
        self._taken: dict[str, str] = {}  # by delegation: the inbox item of its latest attempt
        # Until its end is collected, an equal delegation is a repeat, and reuses its key.
        self._asked: dict[str, str] = {}
        self._requests: dict[str, str] = {}
        self._attempts: dict[str, int] = {}  # by delegation: the one that the model last read
        self._findings: list[Json] = []

    def offers(self, card: Json) -> Iterator[Offer]:
        for edge in card["edges"]:
            to, brief = edge["to"], edge["brief_schema"]
            about = sentences(f"Gives work to the role {to}.", edge["description"], THEN_WAIT)
            required = ["task", "brief"] if brief.get("required") else ["task"]
            schema = object_of(required, task=TEXT, brief=brief)
            yield Offer(f"delegate_to_{to}", about, schema, partial(self._delegate, to))
        if card["briefs_from"]:
            yield from self._workers_offers(card["briefs_from"])
        if card["edges"] or card["reads"]:
            about = "Reads delivered work. Without a handle, it lists the latest in this run."
            yield Offer("read_deliverable", about, object_of([], handle=TEXT), self._read)
        with_reason = object_of(["handle", "reason"], handle=TEXT, reason=TEXT)
        if card["edges"]:
            about = "Returns a deliverable with what to correct. Then call `wait` with its handle."
            yield Offer("send_back", about, with_reason, self._send_back)
            about = "Calls off work that you gave and no longer need."
            yield Offer("cancel_delegation", about, with_reason, self._cancel)
        if card["tier"] == "orchestrator":
            about = "Gives the latest findings that other roles have sent up to you."
            yield Offer("read_findings", about, object_of([]), self._read_findings)
        if card["owns_completion"] or (card["may_complete"] and card["edges"]):
            about = "Ends the whole task with its result. It is refused while any work is open."
            yield Offer("send_result", about, object_of(["result"], result=TEXT), self._finish)

    def _workers_offers(self, givers: list[Json]) -> Iterator[Offer]:
        about = (
            f"Waits up to {self._wait:g} seconds for work from another role. It gives the same"
            " brief until you call `deliver` or `report_failure`."
        )
        yield Offer("take_brief", about, object_of([]), self._take)
        contracts = [giver["deliverable_schema"] for giver in givers]
        one = all(contract == contracts[0] for contract in contracts)
        deliverable = contracts[0] if one else {"type": "object", "additionalProperties": True}
        schema = object_of(["handle", "deliverable"], handle=TEXT, deliverable=deliverable)
        about = "Hands in the work for a brief, with the fields of its `deliverable_schema`."
        yield Offer("deliver", about, schema, partial(self._answer, "deliverable"))
        schema = object_of(["handle", "reason"], handle=TEXT, reason=TEXT)
        about = "Says that you cannot do a brief's work, and why."
        yield Offer("report_failure", about, schema, partial(self._answer, "failure"))
        schema = object_of(
            ["title"], title=TEXT, to=TEXT, detail=TEXT, severity=_SEVERITY, recommendation=TEXT
        )
        about = "Tells an orchestrator, or a person, of something that needs more than you may do."
        yield Offer("send_finding", about, schema, self._send_finding)

    def scope(self) -> Json:
        """The run and role of new work: the brief's run while there is one, or else our own."""
        if self._finished:
            self._own_run, self._finished = f"run-{new_key()}", False
        return self._current_scope()

    def _current_scope(self) -> Json:
        run_id = self._brief.run_id if self._brief and self._working else None
        return self._handrail.scoped({"run_id": run_id}, self._own_run)

    async def collect(self, id: str) -> Json:
        work = await self._handrail.wait_for(id, timeout=self._wait)
        if work.status in ("open", "pending"):
            return {"status": "pending"}
        self._asked.pop(self._requests.pop(id, ""), None)
        self._attempts[id] = work.data["attempt"]
        return {"status": work.status, "message": work.message, "deliverable": work.deliverable}

    async def _delegate(self, to: str, arguments: Json) -> Json:
        parent = self._brief.ref if self._brief and self._working else None
        body = self.scope() | given(to=to, parent=parent, **arguments)
        request = values.dumps(body)
        check = await self._post("/delegations", body, self._asked.setdefault(request, new_key()))
        if check["verdict"] == "deny":
            self._asked.pop(request, None)
            raise HandrailError(check["reason"])
        self._requests[check["id"]] = request
        return {"status": "pending", "handle": f"delegation:{check['id']}", "message": PENDING}

    async def _take(self, arguments: Json) -> Json:
        async with self._taking:
            if self._brief and self._working:
                now = await self._get(f"/delegations/{self._brief.ref}")
                same = now["attempt"] == self._brief.body["attempt"]
                self._working = now["status"] == "open" and same
            if not self._working:
                roles = [str(self._handrail.role)]
                work = await self._handrail.inbox(timeout=self._wait, roles=roles, types=["brief"])
                self._brief, self._working = work or self._brief, work is not None
        if not (self._brief and self._working):
            return {"status": "idle", "message": "There is no work yet. Call this again to wait."}
        self._taken[str(self._brief.ref)] = self._brief.id
        body, givers = self._brief.body, (await self._handrail.card())["briefs_from"]
        contract = {g["role"]: g["deliverable_schema"] for g in givers}.get(body["from"], {})
        shown = {name: body[name] for name in ("from", "task", "brief", "correction", "expires_at")}
        handle = f"delegation:{self._brief.ref}"
        return {"status": "taken", "handle": handle, **shown, "deliverable_schema": contract}

    async def _answer(self, how: str, arguments: Json) -> Json:
        id, body = _delegation(arguments), {k: v for k, v in arguments.items() if k != "handle"}
        path = f"/delegations/{segment(id)}/{how}"
        await self._post(path, body, self._key(path, body, self._taken.get(id)))
        briefs.end(id)
        if self._brief and self._brief.ref == id:
            self._working = False
        # A repeat gets the first answer again, which says nothing of what has happened since.
        if (await self._get(f"/delegations/{segment(id)}"))["status"] == "open":
            return {"status": "sent_back", "message": _SENT_BACK}
        return {"status": "delivered" if how == "deliverable" else "reported"}

    async def _read(self, arguments: Json) -> Json:
        if "handle" in arguments:
            return self._shown(await self._get(f"/delegations/{segment(_delegation(arguments))}"))
        run_id = self._current_scope()["run_id"]
        page = await self._get("/delegations", run_id=run_id, status="delivered")
        return {"deliverables": [self._shown(delegation) for delegation in page["items"]]}

    def _shown(self, delegation: Json) -> Json:
        if delegation["status"] == "delivered":
            self._attempts[delegation["id"]] = delegation["attempt"]
        shown = {name: delegation[name] for name in ("status", "task", "deliverable", "cause")}
        return {"handle": f"delegation:{delegation['id']}", "by": delegation["to"], **shown}

    async def _send_back(self, arguments: Json) -> Json:
        id, body = _delegation(arguments), {"reason": arguments["reason"]}
        path = f"/delegations/{segment(id)}/return"
        await self._post(path, body, self._key(path, body, self._attempts.get(id)))
        return {"status": "pending", "handle": arguments["handle"], "message": PENDING}

    async def _cancel(self, arguments: Json) -> Json:
        id = _delegation(arguments)
        ended = await self._handrail.withdraw(id, arguments["reason"])
        self._asked.pop(self._requests.pop(id, ""), None)
        return {"status": ended.status}

    async def _send_finding(self, arguments: Json) -> Json:
        body = self.scope() | arguments
        sent = await self._post("/findings", body, self._key(body))
        return {"status": "sent", "to": sent["to"] or "a person"}

    async def _read_findings(self, arguments: Json) -> Json:
        roles = [str(self._handrail.role)]
        self._findings = self._findings[-_FINDINGS_KEPT:]
        for _ in range(_FINDINGS_KEPT):
            if not (work := await self._handrail.inbox(timeout=0, roles=roles, types=["finding"])):
                break
            self._findings.append(work.body)
            await self._handrail.ack(work)
        return {"findings": self._findings}

    async def _finish(self, arguments: Json) -> Json:
        body = self._current_scope() | arguments
        path = f"/runs/{segment(body.pop('run_id'))}/completion"
        await self._post(path, body, self._key(path, body))
        self._finished = True
        return {"status": "completed"}

    def _key(self, *parts: object) -> str:
        text = values.dumps([self._salt, *parts])
        return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()

    async def _get(self, path: str, **query: str) -> Json:
        return await self._handrail.connection.arun(self._handrail.session().get(path, **query))

    async def _post(self, path: str, body: Json, key: str) -> Json:
        return await self._handrail.connection.arun(self._handrail.session().post(path, body, key))


def _delegation(arguments: Json) -> str:
    what, _, id = str(arguments["handle"]).partition(":")
    if what != "delegation":
        raise HandrailError("This is not the handle of a brief or a delegation.")
    return id
