"""Gives each sub-agent a delegation, and closes it when the sub-agent ends.

A spawn is checked before it happens. A skill or a workflow starts a sub-agent with no such check,
so its delegation is opened at its first tool call, in the name of the agent that started it.
"""

import json
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from typing import Any

from handrail import asking, values
from handrail.claude_code.options import Options
from handrail.claude_code.state import State
from handrail.claude_code.transcripts import Transcript
from handrail.errors import HandrailError, Refused
from handrail.wire import Flow, Json, Session, given

DEFAULT_TYPE = "general-purpose"
# Claude Code's own agent types, and the built-in role that each is unless the key has its own.
_OWN_TYPES = {"Plan": "Explore"} | dict.fromkeys(
    (DEFAULT_TYPE, "claude", "fork", "workflow-subagent"), "Bash"
)
_AS_JSON = "This edge has a contract, so write the {} as one JSON object with those fields."
_NO_DELEGATION = "This sub-agent has no open delegation, so it may call no tool. Stop, and say so."
_LONGEST_TASK = 2000


class NotAllowed(Exception):
    """Its text is for the model."""


class SubAgents:
    """A sub-agent's record has these fields.

    - `delegation`, `to`, `request`: its delegation's id and role, and the body that opened it.
    - `role`: the role in which its tool calls are judged. That is its giver's if it `inherits`.
    - `type`, `name`, `spawn`: its agent type, its name and the tool call that started it.
    - `closed`: whether the hook has closed the delegation. `tokens`: those reported so far.
    """

    def __init__(self, session: Session, options: Options, event: Json) -> None:
        self.session, self.options, self.event = session, options, event
        self.state = State(event)

    def note_main_role(self) -> None:
        """A sub-agent's events do not say which role the main thread has."""
        if not self.event.get("agent_id"):
            self.state.write("main", {"role": self.options.main_role(self.event)})

    def caller(self) -> Flow[Json | None]:
        """The record of the sub-agent that makes this call. None for the main thread."""
        if not (agent_id := self.event.get("agent_id")):
            return None
        if not (agent_type := self.event.get("agent_type")):
            raise HandrailError("This sub-agent has no agent_type, so its role is unknown.")
        with self._locked(agent_id):
            record = self._find(agent_id, agent_type)
            if record is None or record["closed"]:
                record = yield from self._open_late(agent_id, agent_type, record)
                self.state.write(f"agent-{agent_id}", record)
        if not (yield from self._is_open(record)):
            raise NotAllowed(_NO_DELEGATION)
        return record

    def spawn(self, caller: Json | None) -> Flow[Json]:
        """Gives the gate's answer, if it allows the spawn."""
        spawn = self.event["tool_input"]
        if spawn.get("isolation") == "remote":
            raise NotAllowed("A remote agent's calls cannot be checked. Run it on this machine.")
        agent_type = spawn.get("subagent_type") or DEFAULT_TYPE
        work = _work(spawn.get("description"), spawn.get("prompt") or "", agent_type)
        record = _record(agent_type) | {"name": spawn.get("name"), "spawn": self._spawn_id()}
        record |= yield from self._request(agent_type, self._giver(caller) | work)
        check = yield from self._delegate(record["request"])
        name = f"spawn-{self.event.get('tool_use_id') or check['id']}"
        self.state.write(name, _opened(record, check))
        return check

    def message(self, caller: Json | None) -> Flow[None]:
        """A message gives a sub-agent more work, so its sender must be able to delegate to it."""
        sent = self.event["tool_input"]
        to, giver = str(sent.get("to")), self._giver(caller)
        records = self.state.records("agent-")
        name = next((name for name in records if records[name]["name"] == to), f"agent-{to}")
        if (record := records.get(name)) is None:
            if not (origin := Transcript(self.event, to).origin()):
                return  # it is no sub-agent of this session
            record = _record(origin["agentType"])
        elif (yield from self._is_open(record)):
            if giver.get("role") != record["request"].get("role"):
                raise NotAllowed("That sub-agent is working for another role. Wait for it.")
            return
        work = _work(sent.get("summary"), str(sent.get("message", "")), record["type"])
        record |= yield from self._request(record["type"], giver | work)
        check = yield from self._delegate(record["request"])
        self.state.write(name, _opened(record, check))

    def launched(self, agent_id: str) -> None:
        """Claude Code has said which sub-agent this spawn started."""
        with self._locked(agent_id):
            self._claim(f"spawn-{self.event.get('tool_use_id')}", agent_id)

    def deliver(self) -> Flow[str | None]:
        """Hands in the sub-agent's last message. Gives what it must mend first, if anything."""
        agent_id = self.event.get("agent_id") or "unnamed"
        with self._locked(agent_id):
            record = self._find(agent_id, self.event["agent_type"])
            if record is None or record["closed"]:
                return None
            report = _fields(self.event.get("last_assistant_message") or "", "report")
            tokens = max(Transcript(self.event, agent_id).tokens(), record["tokens"])
            body = {"deliverable": report, "tokens": tokens - record["tokens"]}
            try:
                yield from self.session.post(f"{_path(record)}/deliverable", body)
            except Refused as refusal:
                if refusal.status == 422 and not self.event.get("stop_hook_active"):
                    return f"{refusal.detail} {_AS_JSON.format('last message')}"
                yield from self.close(f"agent-{agent_id}", refusal.detail)
            else:
                self.state.write(f"agent-{agent_id}", record | {"closed": True, "tokens": tokens})
        return None

    def close(self, name: str, reason: str) -> Flow[None]:
        """Frees the place in the budget of a spawn or a sub-agent that will deliver nothing."""
        if (record := self.state.read(name)) is None or record["closed"]:
            return
        # If it was ended elsewhere, the record stays as it is, and the sub-agent stays stopped.
        if (yield from self._is_open(record)):
            with suppress(Refused):
                yield from self.session.post(f"{_path(record)}/cancel", {"reason": reason})
            self.state.write(name, record | {"closed": True})
        if name.startswith("spawn-"):
            self.state.remove(name)

    def close_failed_spawn(self) -> Flow[None]:
        for name, record in (self.state.records("spawn-") | self.state.records("agent-")).items():
            if record["spawn"] == self._spawn_id():
                yield from self.close(name, "The spawn failed.")

    def close_all(self, reason: str) -> Flow[None]:
        for name in self.state.records("agent-") | self.state.records("spawn-"):
            yield from self.close(name, reason)

    def forget(self) -> None:
        shutil.rmtree(self.state.folder, ignore_errors=True)

    def _spawn_id(self) -> Any:
        return self.event.get("tool_use_id") or self.event["tool_input"]

    def _find(self, agent_id: str, agent_type: str) -> Json | None:
        record = self.state.read(f"agent-{agent_id}")
        if origin := Transcript(self.event, agent_id).origin():
            return record or self._claim(f"spawn-{origin.get('toolUseId')}", agent_id)
        if record and not (record["closed"] and agent_id == "unnamed"):
            return record
        # With nothing to tell spawns apart, any will do if one role gave them all.
        spawns = {n: r for n, r in self.state.records("spawn-").items() if r["type"] == agent_type}
        if len({spawn["request"].get("role") for spawn in spawns.values()}) == 1:
            for name in sorted(spawns, key=lambda name: spawns[name]["delegation"]):
                if record := self._claim(name, agent_id):
                    return record
        return None

    def _claim(self, spawn: str, agent_id: str) -> Json | None:
        if (record := self.state.read(spawn)) and self.state.remove(spawn):
            self.state.write(f"agent-{agent_id}", record)
            return record
        return None

    def _open_late(self, agent_id: str, agent_type: str, record: Json | None) -> Flow[Json]:
        """For a sub-agent that no spawn announced, or that Claude Code has woken again."""
        transcript = Transcript(self.event, agent_id)
        if not (origin := transcript.origin()):
            raise NotAllowed(_NO_DELEGATION)
        if record is None:
            work = _work(origin.get("description"), transcript.prompt(), agent_type)
            record = _record(agent_type)
            record |= yield from self._request(agent_type, self._starter(origin) | work)
        check = yield from self._delegate(record["request"], queue="inWorkflowRun" in origin)
        return _opened(record, check)

    def _starter(self, origin: Json) -> Json:
        by_main = origin.get("spawnDepth") == 1 or origin.get("isWholeTurn")  # typed by the user
        if parent := origin.get("parentAgentId"):
            if record := self.state.read(f"agent-{parent}"):
                return self._giver(record)
        elif by_main and (main := self.state.read("main")):
            return given(role=main["role"])
        raise NotAllowed(_NO_DELEGATION)

    def _giver(self, caller: Json | None) -> Json:
        if caller is None:
            return given(role=self.options.main_role(self.event))
        return {"role": caller["to"], "parent": caller["delegation"]}

    def _request(self, agent_type: str, body: Json) -> Flow[Json]:
        to, inherits = self.options.role_of(agent_type), False
        if agent_type in _OWN_TYPES and agent_type not in self.options.roles:
            held = yield from self.session.get("/roles")
            if all(item["role"] != to for item in held["items"]):
                to = _OWN_TYPES[agent_type]
                inherits = to == "Bash"
        request = body | {"run_id": self.options.run_of(self.event), "to": to}
        return {"request": request, "to": to, "inherits": inherits}

    def _delegate(self, request: Json, *, queue: bool = False) -> Flow[Json]:
        """With `queue`, it waits for a place in the budget, as a workflow expects."""
        while True:
            try:
                [check] = yield from asking.settle(self.session, [asking.Brief(request)])
            except Refused as refusal:
                if not any(error["field"].startswith("brief") for error in refusal.errors):
                    raise
                raise NotAllowed(f"{refusal.detail} {_AS_JSON.format('prompt')}") from None
            if check["verdict"] == "allow":
                return dict(check)
            if not (queue and check["code"] == "budget_concurrent" and self.session.left):
                raise NotAllowed(check["reason"])
            yield from self._wait_for_a_place(check["role"])

    def _wait_for_a_place(self, role: str) -> Flow[None]:
        """Until one of the role's delegations ends, or for ten seconds."""
        first: set[str] = set()
        for _ in range(20):
            for name, record in self.state.records("agent-").items():
                agent = Transcript(self.event, name.removeprefix("agent-"))
                if not record["closed"] and agent.ended_in_workflow():
                    yield from self.close(name, "It stopped without a report.")
            page = yield from self.session.get("/delegations", role=role, status="open")
            now = {item["id"] for item in page["items"]}
            yield min(0.5, self.session.left)
            if not now or first - now or not self.session.left:
                return
            first = first or now

    def _is_open(self, record: Json) -> Flow[bool]:
        return bool((yield from self.session.get(_path(record)))["status"] == "open")

    @contextmanager
    def _locked(self, agent_id: str) -> Iterator[None]:
        """Parallel calls run their hooks at once. SQLite's file lock works on every system."""
        os.makedirs(self.state.folder, mode=0o700, exist_ok=True)
        path = self.state.path(f"lock-{agent_id}")
        with closing(sqlite3.connect(path, timeout=self.session.left + 1)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            yield


def _record(agent_type: str) -> Json:
    return {"type": agent_type, "name": None, "spawn": None, "tokens": 0}


def _opened(record: Json, check: Json) -> Json:
    role = check["role"] if record["inherits"] else record["to"]
    return record | {"delegation": check["id"], "role": role, "closed": False}


def _path(record: Json) -> str:
    return f"/delegations/{record['delegation']}"


def _work(description: str | None, prompt: str, agent_type: str) -> Json:
    task = (description or prompt or agent_type)[:_LONGEST_TASK]
    return {"task": task, "brief": _fields(prompt, "prompt")}


def _fields(text: str, name: str) -> Json:
    """Text that is one JSON object stands for its fields, so that it can meet a contract."""
    with suppress(ValueError):
        bare = text.strip().removeprefix("```json").strip("`")
        read = json.loads(bare, parse_float=Decimal, object_pairs_hook=_without_repeats)
        if isinstance(fields := values.plain(read), dict):
            return fields
    return {name: text}


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    """Of two equal keys a reviewer would see the last, and the sub-agent would read both."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("A key is repeated.")
    return fields
