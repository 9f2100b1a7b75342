"""Runs the real Claude Code against a scripted model on loopback."""

import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.client import npm
from tests.client.support import PATIENT

_TASK = re.compile(r"TASK:(\w+)")


def call(tool, **arguments):
    return {"type": "tool_use", "name": tool, "input": arguments}


def spawn(agent_type, task, **more):
    prompt = f"TASK:{task}"
    return call("Agent", subagent_type=agent_type, description=task, prompt=prompt, **more)


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)


class Model(ThreadingHTTPServer):
    """The Messages API. A conversation whose prompt has `TASK:name` follows `script[name]`.

    Each turn of a script is a call, a list of calls, text, or a function that gives one of those.
    """

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.read = ""  # all that it was sent
        self.offered = {}  # by task: the names of the tools that the model was given
        self.results = {}  # by task: {the call's id: (whether it failed, its text)}

    def answer(self, request):
        messages = request["messages"]
        self.read += json.dumps(messages)
        prompts = "\n".join(_text(m["content"]) for m in messages if m["role"] == "user")
        if not (request.get("tools") and (named := _TASK.search(prompts))):
            return [{"type": "text", "text": "Nothing to add."}]
        task = named[1]
        self.offered[task] = [tool["name"] for tool in request["tools"]]
        results = self.results.setdefault(task, {})
        for message in messages:
            for part in message["content"]:
                if isinstance(part, dict) and part["type"] == "tool_result":
                    result = (part.get("is_error", False), _text(part["content"]))
                    results[part["tool_use_id"]] = result
        number = sum(message["role"] == "assistant" for message in messages)
        turn = [*self.script[task][number:], "Done."][0]
        turn = turn() if callable(turn) else turn
        if isinstance(turn, str):
            return [{"type": "text", "text": turn}]
        calls = turn if isinstance(turn, list) else [turn]
        return [{**c, "id": f"toolu_{task}_{number:02}_{n}"} for n, c in enumerate(calls)]

    def told(self, task):
        """The result of each of the task's calls, in order."""
        return [text for _, (_, text) in sorted(self.results[task].items())]

    def errors(self):
        return [text for task in self.results.values() for failed, text in task.values() if failed]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not request.get("stream"):
            self.send_error(404)
            return
        parts = self.server.answer(request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{id(request)}_{len(request['messages'])}", "type": "message"}
        message |= {"role": "assistant", "model": request["model"], "content": [], "usage": usage}
        self.event("message_start", message=message)
        for index, part in enumerate(parts):
            if part["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": part["text"]}
            else:
                empty = {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(part["input"])}
            self.event("content_block_start", index=index, content_block=part | empty)
            self.event("content_block_delta", index=index, delta=delta)
            self.event("content_block_stop", index=index)
        reason = "end_turn" if parts[0]["type"] == "text" else "tool_use"
        self.event("message_delta", delta={"stop_reason": reason}, usage=usage)
        self.event("message_stop")

    def event(self, type, **fields):
        self.wfile.write(
            f"event: {type}\ndata: {json.dumps({'type': type, **fields})}\n\n".encode()
        )

    def log_message(self, *args):
        pass


def run(project, script, *options, env, prompt="TASK:main", program=None):
    """Works on the task `main` in `project`, and gives the model, which holds all it was told."""
    home = project.with_name("home")
    home.mkdir(exist_ok=True)
    with Model(script) as model:
        threading.Thread(target=model.serve_forever, args=(0.02,), daemon=True).start()
        clean = {
            "PATH": f"{npm.claude_code().parent}:/usr/bin:/bin",
            "HOME": str(home),
            "TMPDIR": str(home),
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{model.server_port}",
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        try:
            done = subprocess.run(
                [*(program or [npm.claude_code()]), "-p", prompt, *options],
                cwd=project,
                env=clean | env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=PATIENT - 5,
            )
        finally:
            model.shutdown()
    assert done.returncode == 0, done.stdout + done.stderr
    return model
