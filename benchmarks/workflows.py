"""A small workflow and a large one, on which each feature is timed in turn."""

import time
from statistics import median
from typing import NamedTuple

from benchmarks import load
from benchmarks.report import Figure

KIB, MIB = 1024, 1024 * 1024


class Timed(NamedTuple):
    """In the name, `{size}` stands for the input's size."""

    name: str
    size: str
    value: float
    limit: float


def median_ms(operation, times=9):
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        operation()
        taken.append((time.perf_counter() - start) * 1000)
    return median(taken)


def in_bytes(size):
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB"


class Workflow:
    """One size's spec, and the calls of an agent, a reviewer and a manager."""

    roles_held = ("role-0", "role-1")

    def __init__(self, installation, size):
        self.installation, self.size, self.name = installation, size, size.workflow
        self.roles = f"{size.roles} roles"

    def enrol(self, name, *options):
        roles = [f"--role={role}" for role in self.roles_held]
        added = self.installation.command(
            "agent", "add", name, "--workflow", self.name, *roles, *options
        )
        return added.split()[0]

    def connect(self, server, http, cookie):
        self.http, self.cookie, self.key = http, cookie, self.enrol("bot")
        self.processes = server.processes()

    def server_mib(self):
        return sum(process.memory_info().rss for process in self.processes) / MIB

    def call(self, method, path, key=None, **options):
        headers = {"Authorization": f"Bearer {key or self.key}"}
        answer = self.http.request(method, f"/api/v1{path}", headers=headers, **options)
        assert answer.is_success, answer.text
        return answer

    def post(self, path, key=None, **body):
        return self.call("POST", path, key, json=body).json()

    def allowed(self, path, **body):
        check = self.post(path, role="role-0", **body)
        assert check["verdict"] == "allow", check
        return check["id"]

    def decide(self, id):
        self.call("POST", f"/handoffs/{id}/decision", self.installation.token, json=load.VOTE)

    def page(self, path, times=5):
        return median_ms(lambda: self.http.get(path, headers=self.cookie).raise_for_status(), times)


def compared(part, flows):
    small, large = (list(part(flow)) for flow in flows)
    for little, big in zip(small, large, strict=True):
        name, note = big.name.format(size=big.size), f"{little.value:.1f} at {little.size}"
        yield Figure.under(name, big.value, big.limit, note)
