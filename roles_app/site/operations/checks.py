"""What `doctor` looks at.

It uses raw SQL, because it reads PostgreSQL's own settings and catalog.
"""

import os
import resource
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import psycopg
from django.conf import settings
from django.core import checks as django_checks
from django.db import ProgrammingError, connection, transaction

from handoffs import audit_keys, db
from handoffs.accounts.models import User
from handoffs.actions.timekeeping import keep_time
from handoffs.audit import chain
from handoffs.delivery import health
from handoffs.delivery.slack import setup as slack_setup
from handoffs.delivery.slack.models import Member
from handoffs.domain.errors import Refusal
from handoffs.encryption import decrypt
from handoffs.models import Alert, Endpoint, LogEvent
from handoffs.queries.site import site_state
from roles_app.queries.specs import faults_in_use
from roles_app.site.operations import faults, keys, monitor, secrets
from roles_app.site.processes import broker, lock_files, private, schema
from roles_app.site.settings import deployment

# A note is a choice or a state that may well be meant.
Level = Literal["ok", "note", "warning", "problem"]

_GUARDED = ("handoffs_event", "audit_seal", "roles_app_allowedcall")


class Finding(NamedTuple):
    level: Level
    message: str


def _verdict(good: object, fine: str, level: Level, otherwise: str) -> Finding:
    return Finding("ok", fine) if good else Finding(level, otherwise)


def _value(sql: str, *params: object) -> Any:
    return db.query(sql, params)[0][0]


def _findings(found: list[faults.Fault]) -> list[Finding]:
    return [
        Finding("problem" if fault.type in faults.URGENT else "warning", fault.message)
        for fault in found
    ]


def data_folder() -> Iterator[Finding]:
    folder = deployment.data_dir()
    space = Finding("ok", f"{folder} has {faults.free_bytes() / 2**30:.1f} GiB free.")
    yield from _findings(faults.find(faults.disk)) or [space]
    for path in (folder / name for name in deployment.KEYS.values()):
        if path.exists() and path.stat().st_mode & 0o077:
            yield Finding("problem", f"Other users can read {path}. Run: chmod 600 {path}")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if 0 <= most < 4096:
        yield Finding("warning", f"A process may open {most} files, and each waiting agent is one.")


def _try_a_write() -> Iterator[faults.Fault]:
    """Reads go on working on a full disk, which may be another machine's."""
    with suppress(ProgrammingError), transaction.atomic():  # The role may lack the permission.
        db.query("CREATE TEMPORARY TABLE handrail_doctor AS SELECT 1")
        transaction.set_rollback(True)
    yield from ()


def postgres() -> Iterator[Finding]:
    version = _value("SELECT current_setting('server_version')").split()[0]
    recent = _value("SELECT current_setting('server_version_num')::int") >= 150000
    yield _verdict(recent, f"Version {version} answers.", "problem", "Handrail needs 15 or newer.")
    for name in ("fsync", "synchronous_commit", "full_page_writes"):
        if _value("SELECT current_setting(%s)", name) == "off":
            yield Finding("problem", f"{name} is off, so a crash can lose acknowledged work.")
    yield from _findings(faults.find(faults.locks, _try_a_write))
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as listener:
        listener.execute("LISTEN handrail_doctor")
        _value("SELECT pg_notify('handrail_doctor', '')::text")
        if not list(listener.notifies(timeout=5, stop_after=1)):
            message = (
                "LISTEN hears nothing, so agents wake late. Connect without a transaction pooler."
            )
            yield Finding("problem", message)


def redis() -> Iterator[Finding]:
    if (
        not deployment.configured("HANDRAIL_REDIS_URL")
        and not private.Redis(deployment.data_dir()).running
    ):
        level: Level = "problem" if _is_served() else "note"
        yield Finding(level, "The private Redis is not running. `serve` starts it.")
        return
    try:
        broker.probe()
    except deployment.CannotRun as error:
        yield Finding("problem", str(error))
    except Exception as error:
        yield Finding("problem", f"No answer, so deadlines and deliveries wait: {error}")
    else:
        yield Finding("ok", "It answers.")


def _is_served() -> bool:
    return lock_files.is_held(deployment.data_dir() / "serve.lock")


def clocks() -> Iterator[Finding]:
    keep_time()
    yield from _findings(faults.find(faults.clocks)) or [Finding("ok", "It is the database's.")]


def sweep() -> Iterator[Finding]:
    site = site_state()
    stalled = [fault for fault in faults.find(faults.workers) if fault.type != "deliveries_stalled"]
    if not stalled:
        yield Finding("ok", "Deadlines are being swept.")
    elif _is_served() or deployment.configured("HANDRAIL_REDIS_URL"):
        yield from _findings(stalled)
    else:
        yield Finding("note", "Handrail is not running, so nothing escalates. Start `serve`.")
    if site.held_since:
        message = "The site is held after a restore. Run: handrail restore --release"
        yield Finding("warning", message)


def audit() -> Iterator[Finding]:
    guards = """
        SELECT count(*) FROM pg_trigger
        WHERE tgrelid = %s::regclass AND NOT tgisinternal AND tgenabled IN ('O', 'A')"""
    for table in _GUARDED:
        if not _value(guards, table):
            yield Finding("problem", f"The trigger that keeps {table} append-only is off or gone.")
    head = chain.kept_head()
    cut = "The end of the log is missing. Run: handrail audit verify"
    yield _verdict(not head or head.is_in_chain(), "Nothing is cut from its end.", "problem", cut)
    marks = LogEvent.objects.order_by("-id").values_list("mark", flat=True)[:1000]
    if {audit_keys.key_id(mark) for mark in marks} - set(audit_keys.known()):
        message = "Recent events bear another key. Give every machine the same HANDRAIL_AUDIT_KEY."
        yield Finding("problem", message)


def tables_and_keys() -> Iterator[Finding]:
    if not schema.is_current():
        yield Finding("problem", schema.OLDER)
    if schema.RESTORING in connection.introspection.table_names():
        yield Finding("problem", "A restore has not finished. Run: handrail restore --in-place")
    wrong = keys.wrong()
    yield from (Finding("problem", message) for message in wrong.values())
    if not wrong:
        yield Finding("ok", "This machine has the database's keys.")


def encryption() -> Iterator[Finding]:
    unreadable = secrets.unreadable()
    yield Finding("problem", unreadable) if unreadable else Finding("ok", "Secrets can be read.")
    if count := secrets.count_outdated():
        yield Finding("note", f"Secrets under an old key: {count:,}. Run `handrail reencrypt`.")
    elif settings.OLD_ENCRYPTION_KEYS and not unreadable:
        yield Finding("note", "No secret needs HANDRAIL_OLD_ENCRYPTION_KEYS. You can drop them.")


def deliveries() -> Iterator[Finding]:
    for topic, ok, message in health.findings():
        by_choice = topic == "mail" and not settings.MAIL_CONFIGURED
        yield _verdict(ok, message, "note" if by_choice else "warning", message)
    if off := Endpoint.objects.filter(disabled_at__isnull=False).count():
        yield Finding("note", f"Webhook endpoints that are disabled: {off}.")


def slack() -> Iterator[Finding]:
    if (app := slack_setup.installation()) is None:
        yield Finding("ok", "It is not set up.")
        return
    from handoffs.delivery.slack.api import check_tokens

    try:
        check_tokens(decrypt(app.bot_token), decrypt(app.app_token))
    except Refusal as refusal:
        yield Finding("problem", f"Not connected. {refusal.detail}")
        return
    why = slack_setup.why_not_connected(app)
    is_running = _is_served() or deployment.configured("HANDRAIL_REDIS_URL")
    level: Level = "problem" if is_running and not site_state().held_since else "note"
    fine = f"Connected to {app.workspace_name}."
    yield _verdict(not why, fine, level, f"Not connected, though its tokens work. {why}")
    if not slack_setup.opted_in():
        yield Finding("note", "No team has opted in. Run: handrail slack team TEAM")
    if settings.REQUIRE_SECOND_FACTOR and not app.accepts_sign_in:
        yield Finding("note", "The site requires a second factor, so messages have only a link.")
    if count := Member.objects.exclude(problem="").count():
        yield Finding("note", f"People who get no messages: {count}. See Admin, Slack.")


def specs() -> Iterator[Finding]:
    found = faults_in_use()
    for workflow, own in found.items():
        for fault in own:
            yield Finding(
                "warning", f"{workflow}, line {fault.line}: {fault.message} [{fault.code}]"
            )
    if not found:
        yield Finding("ok", "Each spec in use passes `check`.")


def people() -> Iterator[Finding]:
    administrators = User.objects.filter(is_admin=True, is_active=True).exists()
    none = "There is no administrator. Run: handrail user add EMAIL --admin"
    yield _verdict(administrators, "There is an administrator.", "note", none)


def alerts() -> Iterator[Finding]:
    count = Alert.objects.filter(resolved_at=None).count()
    yield _verdict(not count, "None is open.", "note", f"Open alerts on the dashboard: {count}.")
    # What only a running process can know: of another role's lock, a single look shows no age.
    types = [monitor.OUTAGE, monitor.RESTART, "database_locked"]
    lately = Alert.objects.filter(resolved_at=None, type__in=types)
    yield from (Finding("warning", alert.message) for alert in lately.order_by("id"))


def production() -> Iterator[Finding]:
    url = settings.BASE_URL
    plain = f"{url} is not encrypted. Serve behind a TLS proxy, and set HANDRAIL_BASE_URL."
    yield _verdict(url.startswith("https:"), f"The address is {url}.", "problem", plain)
    if "*" in settings.TRUSTED_PROXIES or "*" in settings.ALLOWED_HOSTS:
        yield Finding("warning", "A * in the trusted proxies or allowed hosts trusts anyone.")
    for name in ("AUDIT_KEY", "ENCRYPTION_KEY", "METRICS_TOKEN"):
        if 0 < len(getattr(settings, name)) < 32:
            yield Finding("warning", f"HANDRAIL_{name} is short. Use 32 or more random characters.")
    if settings.LOG_ERROR_TEXT:
        yield Finding("warning", "HANDRAIL_LOG_ERROR_TEXT lets payloads into the logs.")
    if os.geteuid() == 0:
        yield Finding("note", "This is running as root. Give Handrail a user of its own.")
    found = django_checks.run_checks(include_deployment_checks=True)
    serious = [each for each in found if each.is_serious(30) and not each.is_silenced()]
    for each in serious:
        yield Finding("problem" if each.is_serious() else "warning", f"{each.id}: {each.msg}")
    if not serious:
        yield Finding("ok", "Django's deployment checks pass.")


def examine(*, deploy: bool) -> Iterator[tuple[str, Finding]]:
    yield from _run({"Data folder": data_folder, "Redis": redis})
    if schema.is_new():
        schema.migrate()
    db.limit_waits(lock_seconds=5, statement_seconds=30)
    connection.close()  # The next one has those limits.
    yield from _run({"PostgreSQL": postgres, "Database": tables_and_keys})
    if schema.is_current():
        yield from _run(
            {
                "Clock": clocks,
                "Sweep": sweep,
                "Audit log": audit,
                "Encryption": encryption,
                "Deliveries": deliveries,
                "Slack": slack,
                "Specs": specs,
                "People": people,
                "Alerts": alerts,
            }
        )
    if deploy:
        yield from _run({"Deployment": production})


def _run(checks: dict[str, Callable[[], Iterator[Finding]]]) -> Iterator[tuple[str, Finding]]:
    for topic, check in checks.items():
        yield from ((topic, finding) for finding in check())
