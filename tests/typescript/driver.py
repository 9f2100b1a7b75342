"""One Node process that runs the jobs in `client-ts/test/`, and agents made of those jobs."""

import json
import os
import subprocess
import threading
from concurrent.futures import Future
from datetime import date
from itertools import count

from tests.client import frameworks, npm
from tests.client.support import PATIENT

QUIET = {"LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true", "PATH": "/usr/bin:/bin"}


class Thrown(Exception):
    """A JavaScript error."""

    def __init__(self, name, message, stack):
        super().__init__(stack)
        self.name, self.message = name, message


def _dates(fields):
    return date.fromisoformat(fields["$date"]) if "$date" in fields else fields


class Driver:
    def __init__(self, project):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        command = [npm.node(), "--disable-warning=HandrailWarning", project / "test/driver.ts"]
        self.process = subprocess.Popen(command, env=QUIET | {"HOME": project.parent}, **pipes)
        self._jobs, self._ids, self._writing = {}, count(), threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self._reader.join()
        self.process.__exit__(*error)

    def start(self, job, given, ran=None, **settings):
        """Gives a future. Each run of a tool is added to `ran`. `settings` are the client's."""
        id = next(self._ids)
        self._jobs[id] = (future := Future()), ran
        own = {"url": os.environ.get("HANDRAIL_URL"), "key": os.environ.get("HANDRAIL_KEY")}
        self._send(id=id, job=job, given=given, settings=own | settings)
        return future

    def run(self, job, given, ran=None, **settings):
        return self.start(job, given, ran, **settings).result(PATIENT)

    def call(self, method, *arguments, **settings):
        return self.run("client.call", [method, *arguments], **settings)

    def stop_jobs(self):
        self._send(job="stop")

    def agent(self, job):
        """Like those in `frameworks.FRAMEWORKS`. `tools.ts` has each function under its name."""

        def agent(calls, ran, **options):
            return self.run(job, script(calls, **options), ran)

        return agent

    def _send(self, **line):
        with self._writing:
            print(json.dumps(line), file=self.process.stdin, flush=True)

    def _read(self):
        for line in self.process.stdout:
            news = json.loads(line, object_hook=_dates)
            future, ran = self._jobs[news["id"]]
            if "ran" in news:
                ran.append(tuple(news["ran"]))
            elif "error" in news:
                future.set_exception(Thrown(**news["error"]))
            else:
                future.set_result(news["result"])
        for future, _ in self._jobs.values():
            if not future.done():
                future.set_exception(RuntimeError("Node has ended."))


def script(calls, functions=frameworks.TOOLS, bare=(), facts=None, **options):
    """`facts` is left out, since every agent there has the same function for them."""

    def names(tools):
        return [getattr(tool, "__name__", tool) for tool in tools]

    made = [{"id": id, "name": name, "args": args} for id, name, args in frameworks.numbered(calls)]
    return {"calls": made, "functions": names(functions), "bare": names(bare), **options}
