import asyncio
import os
import resource
import socket
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import click
import uvloop
from aiohttp import web

from benchmarks.chaos import accounts, sabotage, traffic
from benchmarks.chaos.checks import undelivered, violations
from benchmarks.chaos.client import Client
from benchmarks.chaos.faults import PROCESSES, Faults
from benchmarks.chaos.ledger import Ledger
from benchmarks.chaos.lives.chat import Inbox
from benchmarks.chaos.lives.life import World
from benchmarks.chaos.receiver import Receiver
from roles_app.site import cli
from roles_app.site.processes import private
from roles_app.site.settings import deployment
from tests.harness import Stack, folders
from tests.harness.faults import DatabaseClock, DatabaseProxy, FakeClock
from tests.slack.stand_in import Slack

ANSWER_SECONDS = 40
DRAIN_SECONDS = 600
PROGRESS_SECONDS = 20
EXAMPLES = 5  # of each kind of violation


@click.command()
@click.option("--handoffs", default=10_000, show_default=True, help="At least this many.")
@click.option("--faults", "fault_count", default=100, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option(
    "--sabotage",
    "damage",
    type=click.Choice(sabotage.KINDS),
    multiple=True,
    help="Break a promise on purpose.",
)
@click.option("--crashes-only", is_flag=True, help="Leave out the faults that take seconds each.")
def main(handoffs, fault_count, seed, damage, crashes_only):
    """Run two of every process under traffic and faults, then check what the clients recorded."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    spec = sabotage.damaged_spec(damage, Path(__file__).with_name("spec.yaml").read_text())
    folder, started, ledger = folders.make(), time.monotonic(), Ledger()
    deployment.use_private_folder(folder)
    with ExitStack() as running:
        running.callback(folders.remove, folder)
        slack = running.enter_context(Slack())
        os.environ.update(slack.env, HANDRAIL_GROUP_SECONDS="1")
        postgres = private.Postgres(folder)
        running.enter_context(cli.database())
        ear = running.enter_context(socket.create_server(("127.0.0.1", 0)))
        keys, secret = accounts.set_up(spec, f"http://127.0.0.1:{ear.getsockname()[1]}/")
        sabotage.damage_database(damage)
        env, levers = {}, None
        if not crashes_only:
            proxy = running.enter_context(DatabaseProxy(postgres.socket))
            clock = FakeClock(folder / "clock")
            levers = proxy, clock, DatabaseClock()
            env = clock.env | {"HANDRAIL_DATABASE_URL": proxy.url}
        stack = running.enter_context(Stack(PROCESSES, env))
        stack.wait_for_sweep()
        faults = Faults(stack, postgres, slack, levers, count=fault_count, seed=seed)
        receiver = Receiver(ledger, secret, seed)

        async def run():
            async with aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(total=ANSWER_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
            ) as http:
                inbox = Inbox(slack.add_user(accounts.IN_SLACK))
                world = World(
                    Client(http, faults.serving_since, keys, ledger, seed), seed, spec, inbox
                )
                runner = web.ServerRunner(web.Server(receiver.receive, access_log=None))
                await runner.setup()
                await web.SockSite(runner, ear).start()
                await _work(world, handoffs, faults, patience=15 if damage else DRAIN_SECONDS)
                await runner.cleanup()

        uvloop.run(run())
        ledger.findings += [f"not allowed by Slack: {fault}" for fault in slack.faults]
    seconds = time.monotonic() - started
    raise SystemExit(_report(ledger, faults, len(receiver.refused), seconds))


async def _work(world, handoffs, faults, patience):
    progress = asyncio.create_task(_show_progress(world.client.ledger, faults))
    striking = asyncio.create_task(asyncio.to_thread(faults.run))
    try:
        async with asyncio.timeout(DRAIN_SECONDS + 20 * faults.count + handoffs / 10):
            await traffic.live(world, handoffs, faults, striking)
        click.echo("Every handoff has ended. Reading them back…", err=True)
        await traffic.read_back(world.client)
        await _drain(world, time.monotonic() + patience)
    finally:
        faults.is_stopped = True
        progress.cancel()
    await striking


async def _drain(world, deadline):
    ledger = world.client.ledger
    while True:
        ledger.messages = world.inbox.buttons()
        if not any(undelivered(ledger)) or time.monotonic() > deadline:
            return
        await asyncio.sleep(0.5)


async def _show_progress(ledger, faults):
    while True:
        await asyncio.sleep(PROGRESS_SECONDS)
        click.echo(
            f"{time.strftime('%X')} {len(ledger.cases)} opened, {faults.struck} faults,"
            f" {len(ledger.webhooks)} webhooks, {ledger.stored.total()} read back,"
            f" oldest life {traffic.oldest_life()},"
            f" {len(ledger.findings)} violations so far {ledger.findings[-1:] or ''}",
            err=True,
        )


def _report(ledger, faults, refused, seconds):
    """Returns whether there were violations."""
    escalations = sum(verb == "escalated" for _, verb, _ in ledger.owed)
    retried = sum(call.attempts > 1 for story in ledger.stories for call in story.calls)
    lives = Counter(story.life for story in ledger.stories)
    click.echo(f"{len(ledger.cases)} handoffs in {seconds:.0f} s: {_listed(ledger.stored)}")
    click.echo(f"Besides the plain ones: {_listed(lives)}; {retried} of their calls were retried")
    click.echo(
        f"{escalations} escalations; {len(ledger.webhooks)} webhooks, {refused} refused at first"
    )
    click.echo(f"{faults.struck} faults: {_listed(faults.done)}")
    found = Counter()
    for violation in violations(ledger):
        found[kind := violation.partition(":")[0]] += 1
        if found[kind] <= EXAMPLES:
            click.echo(violation)
    click.echo(f"{found.total()} violations" + (f": {_listed(found)}" if found else ""))
    return bool(found)


def _listed(counts):
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))


main()
