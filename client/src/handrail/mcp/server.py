"""An MCP server whose tools are what a role may ask of people and do with its team.

A host sends a broken call again, so asking and collecting are separate tools. Asking rejoins an
equal request and uses no approval, and `wait` gives the same answer as often as it is called.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from mcp.server.lowlevel import Server
from mcp.types import CallToolRequestParams, CallToolResult, ListToolsResult, Tool

from handrail.client import AsyncHandrail
from handrail.errors import HandrailError
from handrail.mcp import replies
from handrail.mcp.offers import PENDING, TEXT, THEN_WAIT, Offer, object_of, sentences
from handrail.mcp.questions import Questions
from handrail.mcp.team import Team
from handrail.wire import Json, new_key

_NAME_LENGTH = 60  # model providers allow 64, and a clash adds a number
_BAND = {"enum": ["high", "medium", "low", "unknown"]}


class RoleServer:
    def __init__(self, handrail: AsyncHandrail, wait: float) -> None:
        self._handrail, self._wait = handrail, wait
        self._resume_key = new_key()
        self._team = Team(handrail, wait)
        self._questions = Questions(handrail)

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
        offers = (await self._offers()).items()
        tools = [Tool(name=n, description=o.description, input_schema=o.schema) for n, o in offers]
        return ListToolsResult(tools=tools)

    async def _call(self, context: Any, params: CallToolRequestParams) -> CallToolResult:
        arguments = params.arguments or {}
        try:
            offers = await self._offers()
            if (offer := offers.get(params.name)) is None:
                return replies.failure(f"There is no such tool. Use one of: {', '.join(offers)}.")
            known, required = offer.schema["properties"], offer.schema["required"]
            if not set(required) <= arguments.keys() <= known.keys():
                takes, needs = (", ".join(names) or "nothing" for names in (known, required))
                return replies.failure(f"This tool takes {takes}, and needs {needs}.")
            return replies.structured(await offer.call(arguments))
        except (HandrailError, ValueError) as error:
            return replies.failure(str(error))

    async def _offers(self) -> dict[str, Offer]:
        """Read for each request, so that a new version of the spec applies at once."""
        offers: dict[str, Offer] = {}
        for offer in self._tools(await self._handrail.card()):
            name = stem = re.sub(r"[^A-Za-z0-9_]", "_", offer.name)[:_NAME_LENGTH]
            while name in offers:
                name = f"{stem}_{len(offers)}" if name == stem else f"{name}_"
            offers[name] = offer
        return offers

    def _tools(self, card: Json) -> Iterator[Offer]:
        for kind in card["handoffs"]:
            about = sentences(f"Asks a person: {kind['name']}.", kind["description"], THEN_WAIT)
            ask = partial(self._ask, kind["kind"])
            yield Offer(f"ask_{kind['kind']}", about, _ask_schema(kind), ask)
        yield from self._team.offers(card)
        about = (
            f"Waits up to {self._wait:g} seconds for the answer to a request. While the status is"
            " pending, call it again. One approval is permission to act once, on the values that it"
            " returns. If `repeat` is true, you may have acted on it already. If it gives a"
            " reviewer's `question`, call it again with the `question_id` and your `answer`."
        )
        schema = object_of(["handle"], handle=TEXT, question_id=TEXT, answer=TEXT)
        yield Offer("wait", about, schema, self._collect)

    async def _ask(self, kind: str, arguments: Json) -> Json:
        options = self._team.scope() | {"rejoin": True, "answers_questions": True}
        handoff = await self._handrail.open(kind, **arguments, **options)
        self._questions.watch(handoff.id)
        return {"status": "pending", "handle": f"handoff:{handoff.id}", "message": PENDING}

    async def _collect(self, arguments: Json) -> Json:
        handle = str(arguments["handle"])
        what, _, id = handle.partition(":")
        question = None
        if arguments.get("answer") or arguments.get("question_id"):
            await self._questions.answer(arguments.get("question_id"), arguments.get("answer"))
        if what == "handoff":
            decision = await self._handrail.resume(id, key=self._resume_key, timeout=self._wait)
            names = ("status", "message", "outcome", "branch", "payload", "answers", "rationale")
            answer = {name: getattr(decision, name) for name in (*names, "repeat")}
            question = decision.question
        elif what == "delegation":
            answer = await self._team.collect(id)
        else:
            raise HandrailError("This is not a handle that one of these tools returned.")
        if answer["status"] == "pending":
            questions = self._questions
            asked = await (questions.show(id, question) if question else questions.show_other(id))
            answer = {"status": "pending", "message": PENDING, **asked}
        return {**answer, "handle": handle}


def _ask_schema(kind: Json) -> Json:
    outcome = {"enum": [outcome["id"] for outcome in kind["outcomes"]]}
    source = object_of(["name", "confidence_band"], name=TEXT, confidence_band=_BAND, ref=TEXT)
    return object_of(
        ["payload", "recommendation", "sources"] if kind["judgment"] else ["payload"],
        payload=kind["payload_schema"],
        recommendation=object_of(
            ["outcome"], outcome=outcome, rationale=TEXT, confidence_band=_BAND
        ),
        sources={"type": "array", "items": source},
        priority={"enum": ["low", "normal", "high", "urgent"]},
    )
