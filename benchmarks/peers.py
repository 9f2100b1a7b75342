"""Handrail against DBOS. Each round starts each of them anew, in turn, on an empty database."""

import random
import sys
import time
from collections import defaultdict
from statistics import median

import uvloop

from benchmarks import load, servers
from benchmarks.report import Figure

BACKLOG = 2000
PARTIES = ("server", "PostgreSQL", "client")
DBOS_SETTINGS = {
    "2 processes": {"workers": 2, "threads": None},
    "2 processes, 8 threads": {"workers": 2, "threads": 8},
    "1 process": {"workers": 1, "threads": None},
}
# Each figure's name and unit, how the best of DBOS's settings is chosen, and the target ratio.
COMPARED = {
    "opens": ("Opens a second", max, 5),
    "prose": ("Opens a second, 2 KB of words", max, 5),
    "cycles": ("Cycles a second", max, 3),
    "wake": ("Decision sent to agent awake, p50 (ms)", min, 2),
    "list": ("The first 50 pending, p50 (ms)", min, 2),
}


async def measure(system, seconds, pids):
    figures = {}

    async def profiled(name, operation, settle=None):
        """Its rate, and the CPU milliseconds that each operation cost each party."""

        def spent():
            return [*map(servers.cpu_seconds, pids), time.process_time(), time.perf_counter()]

        before = spent()
        figures[name] = await load.rate(operation, seconds, settle)
        *cpu, wall = (after - earlier for after, earlier in zip(spent(), before, strict=True))
        for party, used in zip(PARTIES, cpu, strict=True):
            figures[f"{name} {party}"] = 1000 * used / wall / figures[name]

    chance = random.Random(2)
    await load.together(lambda: load.cycle(system), seconds=2)
    wakes = [await load.cycle(system, pause=chance.uniform(0.025, 0.045)) for _ in range(100)]
    await profiled("cycles", lambda: load.cycle(system))
    await system.settle(await load.together(system.open, times=BACKLOG))
    assert len(await system.pending()) == 50
    listing = await load.timings(system.pending, 60)
    await profiled("opens", system.open, system.settle)
    texts = [load.prose_payload(chance) for _ in range(500)]
    prose = await load.rate(lambda: system.open(chance.choice(texts)), seconds, system.settle)
    return figures | {"prose": prose, "wake": median(wakes), "list": median(listing)}


def handrail_round(cluster, seconds):
    async def run(server):
        async with load.session(server.url) as http:
            system = load.Handrail(http, installation)
            check = median(await load.timings(system.check_tool, 500))
            return await measure(system, seconds, [server.pid, cluster.server.pid]) | {
                "check": check
            }

    with cluster.database() as name:
        installation = servers.Installation(cluster, name)
        installation.set_up()
        with installation.serving() as server:
            return uvloop.run(run(server))


def dbos_round(cluster, seconds, setting):
    async def run(server):
        async with load.session(server.url) as http:
            return await measure(load.Dbos(http), seconds, [server.pid, cluster.server.pid])

    with cluster.database() as name, servers.dbos(cluster, name, **setting) as server:
        return uvloop.run(run(server))


def compare(cluster, *, rounds, seconds):
    seen = defaultdict(lambda: defaultdict(list))
    for number in range(1, rounds + 1):
        for who, setting in {"Handrail": None, **DBOS_SETTINGS}.items():
            figures = (
                dbos_round(cluster, seconds, setting)
                if setting
                else handrail_round(cluster, seconds)
            )
            for name, value in figures.items():
                seen[name][who].append(value)
            shown = ", ".join(
                f"{name} {value:.1f}" for name, value in figures.items() if " " not in name
            )
            print(f"Round {number}, {'DBOS, ' if setting else ''}{who}: {shown}", file=sys.stderr)
    for name, (title, best, target) in COMPARED.items():
        medians = {who: median(values) for who, values in seen[name].items()}
        ours = medians.pop("Handrail")
        setting = best(medians, key=medians.get)
        ratio = ours / medians[setting] if best is max else medians[setting] / ours
        against = f"DBOS {medians[setting]:.1f} ({setting}): {ratio:.1f}x"
        yield Figure(title, ours, f"{target}x DBOS", ratio >= target, against)
        for who in ("Handrail", setting) if f"{name} server" in seen else ():
            cpu = ", ".join(f"{p} {median(seen[f'{name} {p}'][who]):.2f}" for p in PARTIES)
            print(f"CPU ms for each of the {name}, {who}: {cpu}", file=sys.stderr)
    yield Figure.under("An allowed tool check, p50 (ms)", median(seen["check"]["Handrail"]), 3)
