import asyncio
import resource
import socket
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import click
import psycopg
from aiohttp import web

from benchmarks.chaos.faults import PROCESSES, Faults
from benchmarks.chaos.ledger import missing_webhooks, violations
from benchmarks.chaos.traffic import Receiver, Traffic
from roles_app.site import cli
from roles_app.site.processes import private
from roles_app.site.settings import deployment
from tests.harness import Stack, folders, handrail
from tests.harness.faults import DatabaseClock, DatabaseProxy, FakeClock

MOST_AT_ONCE = 600
DRAIN_SECONDS = 600
# Each makes the database forget something, to show that the checker notices.
SABOTAGE = {
    "resume": "UPDATE handoffs_handoff SET collected_at = NULL WHERE status = 'accepted'",
    "escalation": "UPDATE handoffs_handoff SET escalation_level = 0 WHERE status = 'pending'",
    "webhook": "UPDATE handoffs_webhook SET next_at = NULL",
}


@click.command()
@click.option("--handoffs", default=10_000, show_default=True)
@click.option("--faults", default=100, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--sabotage", type=click.Choice(SABOTAGE), help="Break a promise on purpose.")
@click.option("--crashes-only", is_flag=True, help="Leave out the faults that take seconds each.")
def main(handoffs, faults, seed, sabotage, crashes_only):
    """Run two of every process under traffic and faults, then check what the clients recorded."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    folder, started = folders.make(), time.monotonic()
    deployment.use_private_folder(folder)
    try:
        postgres, clock = private.Postgres(folder), FakeClock(folder / "clock")
        with ExitStack() as running:
            running.enter_context(cli.database())
            proxy, database_clock = (
                running.enter_context(DatabaseProxy(postgres.socket)),
                DatabaseClock(),
            )
            env = clock.env | {"HANDRAIL_DATABASE_URL": proxy.url}
            stack = running.enter_context(Stack(PROCESSES, env))
            ear = running.enter_context(socket.create_server(("127.0.0.1", 0)))
            striker = Faults(
                stack,
                postgres,
                seed,
                proxy=proxy,
                clock=clock,
                database_clock=database_clock,
                crashes_only=crashes_only,
            )
            ledger, failures = asyncio.run(
                _run(stack, ear, striker, handoffs, faults, seed, sabotage)
            )
    finally:
        folders.remove(folder)

    statuses = Counter(case.final["status"] for case in ledger.cases if case.final)
    escalations = sum(case.final["escalation_level"] for case in ledger.cases if case.final)
    click.echo(
        f"{len(ledger.cases)} handoffs in {time.monotonic() - started:.0f} s: {_listed(statuses)}"
    )
    click.echo(
        f"{escalations} escalations; {len(ledger.webhooks)} webhooks, {failures} refused at first"
    )
    click.echo(f"{faults} faults: {_listed(striker.done)}")
    found = list(violations(ledger))
    for violation in found[:20]:
        click.echo(violation)
    click.echo(f"{len(found)} violations")
    raise SystemExit(bool(found))


def _listed(counts):
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))


def _set_up(port):
    """Returns the agent's key, its webhook secret and the reviewers' tokens."""
    handrail("apply", str(Path(__file__).with_name("spec.yaml")))
    hook = f"http://127.0.0.1:{port}/"
    key, secret = handrail(
        "agent", "add", "bot", "--workflow", "chaos", "--webhook", hook
    ).stdout.split()
    tokens = []
    for email in ("one@example.org", "two@example.org"):
        handrail("user", "add", email, "--team", "first")
        tokens.append(handrail("token", "add", email).stdout.strip())
    return key, secret, tokens


async def _run(stack, ear, striker, handoffs, faults, seed, sabotage):
    key, secret, tokens = _set_up(ear.getsockname()[1])
    stack.wait_for_sweep()
    connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(total=40)
    async with aiohttp.ClientSession(connector=connector, timeout=timeout) as http:
        urls = [stack.url_of("web"), stack.url_of("web2")]
        traffic = Traffic(http, urls, agent=key, reviewers=tokens, seed=seed)
        receiver = Receiver(traffic.ledger, secret, seed)
        runner = web.ServerRunner(web.Server(receiver.receive, access_log=None))
        await runner.setup()
        await web.SockSite(runner, ear).start()
        saboteur = asyncio.create_task(_sabotage(sabotage))

        async with asyncio.timeout(DRAIN_SECONDS + 20 * faults + handoffs / 10):
            striking = asyncio.create_task(asyncio.to_thread(striker.run, faults))
            await _keep_pace(traffic, handoffs, striker, striking, faults)
        saboteur.cancel()
        click.echo("Every handoff has ended. Waiting for the last webhooks…", err=True)
        await traffic.read_back()
        deadline = time.monotonic() + (5 if sabotage else DRAIN_SECONDS)
        while missing_webhooks(traffic.ledger)[0] and time.monotonic() < deadline:
            await asyncio.sleep(1)
        await runner.cleanup()
    return traffic.ledger, receiver.failures


async def _keep_pace(traffic, handoffs, striker, striking, faults):
    """Spreads the handoffs over the faults, so that each fault meets work in progress."""
    room = asyncio.Semaphore(MOST_AT_ONCE)
    async with asyncio.TaskGroup() as lives:
        for number in range(handoffs):
            while number > handoffs * (striker.struck + 1) / max(faults, 1) and not striking.done():
                await asyncio.sleep(0.05)
            await room.acquire()
            striker.leash = (number + 1) / handoffs
            lives.create_task(traffic.live(number)).add_done_callback(lambda _: room.release())
            await asyncio.sleep(2 * max(faults, 1) / handoffs)
    await striking


async def _sabotage(kind):
    while kind:
        await asyncio.sleep(0.02)
        try:
            async with await psycopg.AsyncConnection.connect(
                deployment.database_url(), autocommit=True
            ) as link:
                await link.execute(SABOTAGE[kind])
        except psycopg.Error:
            continue  # PostgreSQL is being crashed


main()
