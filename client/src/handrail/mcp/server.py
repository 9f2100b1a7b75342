"""An MCP server whose tools are a role's handoff kinds and delegation edges, and `wait`.

A host sends a broken call again, so asking and collecting are separate tools. Asking rejoins an
equal request and takes nothing, and `wait` gives the same answer as often as it is called.
"""

import re
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from mcp.server.lowlevel import Server
from mcp.types import CallToolRequestParams, CallToolResult, ListToolsResult, Tool

from handrail import values
from handrail.client import AsyncHandrail
from handrail.errors import HandrailError
from handrail.mcp import replies
from handrail.wire import Json, given, new_key

_NAME_LENGTH = 60  # model providers allow 64, and a clash adds a number
_TEXT = {"type": "string"}
_BAND = {"enum": ["high", "medium", "low", "unknown"]}
_THEN_WAIT = "It returns a handle at once. Call `wait` with it for the answer."
_PENDING = "There is no answer yet, so do not go ahead. Call `wait` with this handle."


class _Offer(NamedTuple):
    tool: Tool
    call: Callable[[Json], Awaitable[Json]]


class RoleServer:
    def __init__(self, handrail: AsyncHandrail, wait: float) -> None:
        self._handrail, self._wait = handrail, wait
        self._resume_key = new_key()
        # Until its end is collected, an equal delegation is a repeat, and reuses its key.
        self._asked: dict[str, str] = {}
        self._requests: dict[str, str] = {}

    async def server(self) -> Server[Any]:
        card = await self._handrail.card()
        self._handrail.role = card["role"]
        return Server(
            "handrail",
            instructions=card["system_prompt"],
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def _list(self, context: Any, params: Any) -> ListToolsResult:
        return ListToolsResult(tools=[offer.tool for offer in (await self._offers()).values()])

    async def _call(self, context: Any, params: CallToolRequestParams) -> CallToolResult:
        arguments = params.arguments or {}
        try:
            offers = await self._offers()
            if params.name not in offers:
                return replies.failure(f"There is no such tool. Use one of: {', '.join(offers)}.")
            tool, call = offers[params.name]
            known, required = tool.input_schema["properties"], tool.input_schema["required"]
            if not set(required) <= arguments.keys() <= known.keys():
                return replies.failure(
                    f"This tool takes {', '.join(known)}, and needs {', '.join(required)}."
                )
            return replies.structured(await call(arguments))
        except (HandrailError, ValueError) as error:
            return replies.failure(str(error))

    async def _offers(self) -> dict[str, _Offer]:
        """Read for each request, so that a new version of the spec applies at once."""
        offers: dict[str, _Offer] = {}
        for name, about, schema, call in self._tools(await self._handrail.card()):
            name = stem = re.sub(r"[^A-Za-z0-9_]", "_", name)[:_NAME_LENGTH]
            while name in offers:
                name = f"{stem}_{len(offers)}" if name == stem else f"{name}_"
            offers[name] = _Offer(Tool(name=name, description=about, input_schema=schema), call)
        return offers

    def _tools(self, card: Json) -> Iterator[tuple[str, str, Json, Any]]:
        for kind in card["handoffs"]:
            about = _sentences(f"Asks a person: {kind['name']}.", kind["description"], _THEN_WAIT)
            yield f"ask_{kind['kind']}", about, _ask_schema(kind), partial(self._ask, kind["kind"])
        for edge in card["edges"]:
            to, brief = edge["to"], edge["brief_schema"]
            about = _sentences(f"Gives work to the role {to}.", edge["description"], _THEN_WAIT)
            required = ["task", "brief"] if brief.get("required") else ["task"]
            schema = _object(required, task=_TEXT, brief=brief)
            yield f"delegate_to_{to}", about, schema, partial(self._delegate, to)
        about = (
            f"Waits up to {self._wait:g} seconds for the answer to a request. While the status is"
            " pending, call it again. One approval is leave to act once, on the values it returns."
        )
        yield "wait", about, _object(["handle"], handle=_TEXT), self._collect

    async def _ask(self, kind: str, arguments: Json) -> Json:
        handoff = await self._handrail.open(kind, **arguments, rejoin=True)
        return {"status": "pending", "handle": f"handoff:{handoff.id}", "message": _PENDING}

    async def _delegate(self, to: str, arguments: Json) -> Json:
        client = self._handrail
        body = client.scoped({}) | given(to=to, **arguments)
        request = values.dumps([to, arguments])
        key = self._asked.setdefault(request, new_key())
        check = await client.connection.arun(client.session().post("/delegations", body, key))
        if check["verdict"] == "deny":
            self._asked.pop(request, None)
            raise HandrailError(check["reason"])
        self._requests[check["id"]] = request
        return {"status": "pending", "handle": f"delegation:{check['id']}", "message": _PENDING}

    async def _collect(self, arguments: Json) -> Json:
        handle = str(arguments["handle"])
        what, _, id = handle.partition(":")
        if what == "handoff":
            decision = await self._handrail.resume(id, key=self._resume_key, timeout=self._wait)
            names = ("status", "message", "outcome", "branch", "payload", "answers", "rationale")
            answer = {name: getattr(decision, name) for name in names}
        elif what == "delegation":
            work = await self._handrail.wait_for(id, timeout=self._wait)
            status = "pending" if work.status == "open" else work.status
            answer = {"status": status, "message": work.message, "deliverable": work.deliverable}
            if status != "pending":
                self._asked.pop(self._requests.pop(id, ""), None)
        else:
            raise HandrailError("This is not a handle that one of these tools returned.")
        if answer["status"] == "pending":
            answer = {"status": "pending", "message": _PENDING}
        return {**answer, "handle": handle}


def _sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _object(required: list[str], **properties: Any) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _ask_schema(kind: Json) -> Json:
    outcome = {"enum": [outcome["id"] for outcome in kind["outcomes"]]}
    source = _object(["name", "confidence_band"], name=_TEXT, confidence_band=_BAND, ref=_TEXT)
    return _object(
        ["payload", "recommendation", "sources"] if kind["judgment"] else ["payload"],
        payload=kind["payload_schema"],
        recommendation=_object(
            ["outcome"], outcome=outcome, rationale=_TEXT, confidence_band=_BAND
        ),
        sources={"type": "array", "items": source},
        priority={"enum": ["low", "normal", "high", "urgent"]},
    )
