"""A backup is a zip of a manifest, which holds the keys, and pg_dump's SQL.

Attachments are rows, so the dump's one snapshot has everything, while Handrail goes on running.

It uses raw SQL, because it works on the database itself, whatever its tables.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgspec
from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from handoffs import clock
from handoffs.actions.audit import record
from handoffs.audit import chain
from handoffs.audit.restoring import mark_restored
from handoffs.models import Site
from roles_app.site.operations import encrypted_files, keys, secrets
from roles_app.site.processes import programs, schema
from roles_app.site.settings import deployment

FORMAT = 1
_MANIFEST, _DUMP = "manifest.json", "database.sql"
# The one line of a dump that PostgreSQL 15 and 16 refuse. It is among the first.
_SINCE_17, _HEADER_BYTES = re.compile(rb"^SET transaction_timeout = 0;$", re.MULTILINE), 2048
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, msgspec.DecodeError)


class Manifest(msgspec.Struct):
    format: int
    made_at: str
    postgres: int
    migrations: list[tuple[str, str]]
    audit_head: str | None
    keys: dict[str, str]


def _major() -> int:
    return int(connection.cursor().connection.info.server_version) // 10000


@contextmanager
def _client(name: str, major: int, *arguments: str, **streams: Any) -> Iterator[Any]:
    """One of PostgreSQL's programs, of that major version, connected to our database."""
    path = shutil.which(name)
    version = subprocess.run([path, "--version"], capture_output=True).stdout if path else b""
    if not path or b"(PostgreSQL) %d." % major not in version:
        path = str(programs.find("postgresql", str(major)) / name)
    address: dict[str, Any] = conninfo_to_dict(deployment.database_url())
    address.setdefault("dbname", connection.settings_dict["NAME"])
    # A command line is there for every user of the machine to read.
    env = os.environ | ({"PGPASSWORD": address.pop("password")} if "password" in address else {})
    argv = [path, "--no-password", f"--dbname={make_conninfo(**address)}", *arguments]
    with tempfile.TemporaryFile() as errors:
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(argv, env=env, stderr=errors, **streams) as process,
        ):
            yield process
        if process.returncode:
            errors.seek(0)
            raise deployment.CannotRun(
                f"{name} failed: {errors.readline().decode(errors='replace').strip()}"
            )


def back_up(path: Path, *, actor: str, recipients: Sequence[Any] = ()) -> str | None:
    """The file appears whole or not at all, and only its owner can read it.

    Returns a sentence if this machine lacks a key that the database needs.
    """
    if path.exists():
        raise deployment.CannotRun(f"{path} already exists. Choose a new name, or remove it.")
    if not path.parent.is_dir():
        raise deployment.CannotRun(f"There is no folder {path.parent}.")
    if schema.is_new():
        raise deployment.CannotRun("This database holds no Handrail. Check the settings.")
    is_current, wrong_keys = schema.is_current(), keys.wrong()
    # Nothing is written to an older Handrail's database, or under the wrong key.
    if is_current and "audit" not in wrong_keys:
        with suppress(DatabaseError, OSError):  # A full or read-only one most needs its backup.
            record("backup.started", actor=actor, subject="site")
            chain.seal_events()
    head = chain.kept_head()
    manifest = Manifest(
        format=FORMAT,
        made_at=clock.now().isoformat(timespec="seconds"),
        postgres=_major(),
        migrations=sorted(MigrationRecorder(connection).applied_migrations()),
        audit_head=str(head) if head else None,
        keys={name: deployment.key(name) for name in deployment.KEYS},
    )
    with tempfile.NamedTemporaryFile(
        dir=path.parent, prefix=f".{path.name}.", delete=False
    ) as file:
        try:
            with encrypted_files.encrypting(file, recipients) as stream:
                _write(stream, manifest)
            file.flush()
            os.fsync(file.fileno())
            os.rename(file.name, path)
        finally:
            Path(file.name).unlink(missing_ok=True)
    return (is_current and secrets.unreadable()) or " ".join(wrong_keys.values()) or None


def _write(file: IO[bytes], manifest: Manifest) -> None:
    options = ("--no-owner", "--no-privileges", "--no-comments")
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_MANIFEST, json.dumps(msgspec.to_builtins(manifest), indent=2))
        with (
            archive.open(_DUMP, "w", force_zip64=True) as member,
            _client("pg_dump", manifest.postgres, *options, stdout=subprocess.PIPE) as dump,
        ):
            shutil.copyfileobj(dump.stdout, member, 2**20)


def load(path: Path, identity: Path | None = None) -> Manifest:
    """Into an empty database, which cannot be served until `finish` has run."""
    try:
        with encrypted_files.decrypted(path, identity) as file, zipfile.ZipFile(file) as archive:
            if not {_MANIFEST, _DUMP} <= set(archive.namelist()):
                raise zipfile.BadZipFile("it has no manifest or no database")
            manifest = msgspec.json.decode(archive.read(_MANIFEST), type=Manifest)
            _check(manifest)
            _keep_keys(manifest)
            with archive.open(_DUMP) as dump:
                _run(dump, manifest)
    except _DAMAGE as error:
        raise deployment.CannotRun(f"{path} is not a whole Handrail backup: {error}.") from error
    return manifest


def _check(manifest: Manifest) -> None:
    known = MigrationLoader(None)
    ours = [each for each in manifest.migrations if each[0] in known.migrated_apps]
    if manifest.format != FORMAT or not set(ours) <= set(known.disk_migrations):
        raise deployment.CannotRun(
            "This backup was made by a newer Handrail. Upgrade, then restore it."
        )
    if connection.introspection.table_names():
        raise deployment.CannotRun(
            "The database is not empty, and a restore overwrites nothing. Set HANDRAIL_DATA_DIR "
            "to a new folder, or HANDRAIL_DATABASE_URL to a new database."
        )
    for name in deployment.GENERATED:
        if deployment.configured(name) not in ("", manifest.keys.get(name)):
            raise deployment.CannotRun(
                f"{name} differs from the backup's. Unset it, or set it to that."
            )
        if deployment.key(name) != manifest.keys.get(name) and _folder_was_used():
            raise deployment.CannotRun(
                f"{deployment.data_dir()} holds the keys of another installation, and a restore "
                "overwrites nothing. Set HANDRAIL_DATA_DIR to a new folder."
            )


def _folder_was_used() -> bool:
    """Otherwise its keys are those that this command has just made."""
    outside = deployment.configured("HANDRAIL_DATABASE_URL")
    signs = ["audit.head", "address", *(["postgres"] if outside else [])]
    return any((deployment.data_dir() / name).exists() for name in signs)


def _keep_keys(manifest: Manifest) -> None:
    for name, file in deployment.KEYS.items():
        if value := manifest.keys.get(name):
            deployment.keep_file(file, value)
    settings.AUDIT_KEY = deployment.key("HANDRAIL_AUDIT_KEY")


def _run(dump: IO[bytes], manifest: Manifest) -> None:
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    options = ("--no-psqlrc", "--set=ON_ERROR_STOP=1")
    with _client("psql", max(_major(), manifest.postgres), *options, **streams) as psql:
        # Not --single-transaction, which would commit whatever it had if the input broke off.
        psql.stdin.write(b"BEGIN; CREATE TABLE %s ();\n" % schema.RESTORING.encode())
        psql.stdin.write(_SINCE_17.sub(b"", dump.read(_HEADER_BYTES), count=1))
        shutil.copyfileobj(dump, psql.stdin, 2**20)
        psql.stdin.write(b"\nCOMMIT;\n")
    chain.keep_head(chain.Head.parse(manifest.audit_head) if manifest.audit_head else None)


def finish(manifest: Manifest | None, *, actor: str) -> tuple[int, int]:
    """Without a manifest, the database was put back by other means."""
    schema.migrate(restoring=True)
    head = chain.kept_head()
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
        with transaction.atomic():
            counts = mark_restored(
                actor=actor, backup_made_at=manifest.made_at if manifest else None
            )
            Site.objects.update(clock_offset=0)  # It belonged to another clock.
            rewound = not manifest and head and not head.is_in_chain()
            if rewound:
                record("audit.rewound", actor=actor, subject="site", data={"lost_head": str(head)})
            cursor.execute(f"DROP TABLE IF EXISTS {schema.RESTORING}")
    if rewound:
        chain.keep_head(None)
    chain.seal_events()
    return counts
