"""Faults that reach only the processes that are given them: a bad network, clock or disk."""

import asyncio
import os
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import uvloop

from roles_app.site.settings import deployment
from tests.harness.folders import CHECKOUT


class DatabaseProxy:
    """Stands between Handrail and the private PostgreSQL. Give processes its `url`."""

    def __init__(self, socket):
        self._socket, self._links, self._silenced = str(socket), set(), set()
        self._loop = uvloop.new_event_loop()
        self._thawed = asyncio.Event()
        self._thawed.set()
        self.delay = 0  # seconds, each way

    def __enter__(self):
        self._server = self._loop.run_until_complete(
            asyncio.start_server(self._link, "127.0.0.1", 0)
        )
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"postgresql://handrail@127.0.0.1:{self.port}/handrail"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error):
        async def stop():
            self._server.close()
            for link in self._links:
                link.cancel()
            await asyncio.gather(*self._links, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @contextmanager
    def frozen(self):
        """Connections are accepted, and nothing moves on any."""
        self._loop.call_soon_threadsafe(self._thawed.clear)
        try:
            yield
        finally:
            self._loop.call_soon_threadsafe(self._thawed.set)

    def silence(self):
        """The open connections stay open, and never carry another byte. New ones work."""
        self._loop.call_soon_threadsafe(lambda: self._silenced.update(self._links))

    async def _link(self, reader, writer):
        self._links.add(link := asyncio.current_task())
        writers, pumps = [writer], []
        try:
            with suppress(OSError, asyncio.CancelledError):
                from_server, to_server = await asyncio.open_unix_connection(self._socket)
                writers.append(to_server)
                ends = ((reader, to_server), (from_server, writer))
                pumps = [asyncio.create_task(self._pump(link, *each)) for each in ends]
                await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in pumps:
                each.cancel()
            for each in writers:
                each.close()
            self._links.discard(link)

    async def _pump(self, link, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                await self._thawed.wait()
                if self.delay:
                    await asyncio.sleep(self.delay)
                if link not in self._silenced:
                    writer.write(data)
                    await writer.drain()


class FakeClock:
    """The wall clock of processes that are started with `env`."""

    def __init__(self, file):
        self._file = file
        self.step_to(0)
        path = os.pathsep.join([str(Path(__file__).with_name("fake_clock")), str(CHECKOUT)])
        self.env = {"PYTHONPATH": path, "FAKE_CLOCK_FILE": str(file)}

    def step_to(self, seconds):
        """From the true time."""
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{seconds:+d}\n")
        draft.replace(self._file)


def outsider():
    """A connection to the private PostgreSQL, as someone with psql has."""
    options = "-c default_transaction_read_only=off"
    return psycopg.connect(deployment.database_url(), autocommit=True, options=options)


@contextmanager
def read_only_database():
    """As the old primary is after a failover: connections stay open, and writes are refused."""
    with outsider() as link:
        link.execute("ALTER SYSTEM SET default_transaction_read_only = on")
        try:
            link.execute("SELECT pg_reload_conf()")
            yield
        finally:
            link.execute("ALTER SYSTEM RESET default_transaction_read_only")
            link.execute("SELECT pg_reload_conf()")


@contextmanager
def full_disk():
    """PostgreSQL refuses new tables, and the event that every change adds, as on a full disk."""
    with outsider() as link:
        refuse = """LANGUAGE plpgsql AS $$ BEGIN
            RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device';
        END $$"""
        link.execute(f"""
            CREATE FUNCTION no_room() RETURNS trigger {refuse};
            CREATE TRIGGER no_room BEFORE INSERT ON handoffs_event EXECUTE FUNCTION no_room();
            CREATE FUNCTION no_table() RETURNS event_trigger {refuse};
            CREATE EVENT TRIGGER no_table ON ddl_command_start
                WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS') EXECUTE FUNCTION no_table()""")
        try:
            yield
        finally:
            link.execute("DROP FUNCTION no_room, no_table CASCADE")


class DatabaseClock:
    """Shadows `clock_timestamp()`, for the connections that are made after this."""

    def __init__(self):
        self.step_to(0)
        with outsider() as link:
            link.execute("ALTER DATABASE handrail SET search_path = public, pg_catalog")

    def step_to(self, seconds):
        with outsider() as link:
            link.execute(
                "CREATE OR REPLACE FUNCTION public.clock_timestamp() RETURNS timestamptz"
                f" RETURN pg_catalog.clock_timestamp() + interval '{seconds:d} s'"
            )
