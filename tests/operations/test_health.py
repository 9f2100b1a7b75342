"""Each fault shows in a health check, a metric, a log line and an alert."""

import re
import time
from contextlib import contextmanager

import psycopg
import pytest
import yaml
from django.db import OperationalError
from django.db.migrations.recorder import MigrationRecorder

from handoffs import db, periodic
from handoffs.actions.sweeping import sweep
from handoffs.db import outages
from handoffs.models import Alert, Site
from roles_app.site.operations import checks, faults, monitor
from roles_app.site.processes import broker, jobs, private
from roles_app.site.settings import deployment
from tests.cast import ago, opened
from tests.harness import CHECKOUT, folders, handrail
from tests.harness.faults import full_disk, outsider


@contextmanager
def free_space(patch, bytes):
    with patch.context() as patch:
        patch.setattr(faults, "free_bytes", lambda: bytes)
        yield


@contextmanager
def skew(patch, agent):
    with patch.context() as patch:
        patch.setattr(faults, "clock_skew", lambda: -60)
        yield


@contextmanager
def lock(patch, agent):
    with patch.context() as patch, outsider() as psql, psql.transaction():
        patch.setattr(faults, "LOCK_SECONDS", 0)
        psql.execute("SELECT FROM handoffs_handoff FOR UPDATE")
        yield


@contextmanager
def step(patch, agent):
    Site.objects.update(clock_offset=-3600)
    yield
    Site.objects.update(clock_offset=0)


@contextmanager
def no_sweeper(patch, agent):
    with ago(minutes=5):
        sweep()
    yield


@contextmanager
def no_courier(patch, agent):
    with ago(minutes=5):
        opened(agent)
    yield
    db.query("UPDATE handoffs_notice SET dispatched = true")


@contextmanager
def migration(patch, agent):
    row = MigrationRecorder.Migration.objects.create(app="elsewhere", name="0001")
    try:
        yield
    finally:
        row.delete()


@contextmanager
def no_key(patch, agent):
    with patch.context() as patch:
        patch.setitem(deployment.KEYS, "HANDRAIL_AUDIT_KEY", "moved-away.key")
        patch.delenv("HANDRAIL_AUDIT_KEY", raising=False)
        yield


CAUSES = {
    "key_missing": no_key,
    "disk_full": lambda patch, _: free_space(patch, 0),
    "disk_low": lambda patch, _: free_space(patch, 2**29),
    "clock_skew": skew,
    "clock_stepped": step,
    "database_locked": lock,
    "sweep_stalled": no_sweeper,
    "deliveries_stalled": no_courier,
    "schema_changed": migration,
}


def open_alerts():
    return list(Alert.objects.filter(resolved_at=None).values_list("type", flat=True))


@pytest.fixture
def healthy(transactional_db, monkeypatch, settings):
    settings.METRICS_TOKEN = "token"
    monkeypatch.setattr(outages, "last_seen", {})
    monkeypatch.setattr(faults, "free_bytes", lambda: 2**40)
    monkeypatch.setattr(monitor, "STARTING_SECONDS", 0)
    sweep()
    assert faults.find() == []


@pytest.mark.parametrize("type", CAUSES)
def test_a_fault_shows_everywhere_until_it_is_over(
    healthy, type, agent, client, caplog, monkeypatch
):
    watcher = monitor.Monitor()
    with CAUSES[type](monkeypatch, agent):
        watcher.look()
        watcher.look()
        ready = client.get("/readyz")
        metrics = client.get("/metrics", headers={"Authorization": "Bearer token"}).text
    assert (ready.status_code, type in ready.text) == (
        (503, True) if type in faults.URGENT else (200, False)
    )
    assert re.findall(r'handrail_fault\{type="(\w+)"} 1', metrics) == [type]
    assert f'handrail_alerts{{type="{type}"}} 1' in metrics
    assert [each.fields["fault"] for each in caplog.records if hasattr(each, "fields")] == [type]
    assert open_alerts() == [type]
    sweep()
    watcher.look()
    assert (open_alerts(), client.get("/readyz").status_code) == ([], 200)


def test_doctor_fails_on_a_full_disk_and_names_the_session_that_holds_a_lock(healthy, monkeypatch):
    with free_space(monkeypatch, 0), lock(monkeypatch, None):
        found = [*checks.data_folder(), *checks.postgres()]
    disk, held = (message for level, message in found if level == "problem")
    assert "0 MiB free" in disk
    assert re.search(r"pg_terminate_backend\(\d+\)", held)


def test_a_process_leaves_open_the_alert_for_a_fault_that_only_another_sees(healthy, monkeypatch):
    one, other = monitor.Monitor(), monitor.Monitor()
    other.look()
    with free_space(monkeypatch, 0):
        one.look()
    other.look()
    assert open_alerts() == ["disk_full"]


def test_an_outage_raises_its_alert_afterwards_once_and_for_an_hour(healthy):
    watcher = monitor.Monitor()
    db.report_outage(OperationalError("connection refused"))
    watcher.report()
    watcher.look()
    assert "does not answer" in Alert.objects.get(type="database_outage", resolved_at=None).message
    assert "warning" in {level for level, _ in checks.alerts()}
    with ago(minutes=-61):
        sweep()
        watcher.look()
    watcher.report()
    assert "database_outage" not in open_alerts()


def test_a_second_outage_brings_the_open_alert_up_to_date_and_keeps_it_for_its_own_hour(healthy):
    watcher = monitor.Monitor()
    messages = set()
    for minutes in (61, 5):
        with ago(minutes=minutes):
            db.report_outage(OperationalError("connection refused"))
            watcher.report()
        messages.add(Alert.objects.get().message)
    watcher.look()
    assert (len(messages), "database_outage" in open_alerts()) == (2, True)


def test_a_statement_that_took_too_long_shows_in_the_metrics_and_an_alert(healthy, client):
    watcher = monitor.Monitor()
    db.report_outage(psycopg.errors.QueryCanceled())
    watcher.report()
    metrics = client.get("/metrics", headers={"Authorization": "Bearer token"}).text
    assert 'handrail_fault{type="database_slow"} 1' in metrics
    assert "took too long" in Alert.objects.get(type="database_outage").message


def test_doctor_fails_when_only_the_databases_disk_is_full(healthy):
    assert [level for level, _ in checks.postgres()] == ["ok"]
    with full_disk():
        assert ("problem", outages.FULL.message) in list(checks.postgres())


def test_the_alert_about_a_lock_names_a_session_that_still_holds_one(healthy, monkeypatch):
    watcher = monitor.Monitor()
    for _ in range(2):
        with lock(monkeypatch, None):
            watcher.look()
            [fault] = faults.find(faults.locks)
        assert Alert.objects.get().message == fault.message


def test_a_fault_is_not_called_over_when_the_database_kept_it_from_being_checked(
    healthy, agent, monkeypatch, caplog
):
    def blocked():
        raise psycopg.errors.LockNotAvailable

    caplog.set_level("INFO", monitor.log.name)
    watcher = monitor.Monitor()
    with no_sweeper(monkeypatch, agent), lock(monkeypatch, agent):
        watcher.look()
        monkeypatch.setattr(faults, "clocks", blocked)
        watcher.look()
    assert sorted(open_alerts()) == ["database_locked", "sweep_stalled"]
    assert "pg_terminate_backend" in Alert.objects.get(type="database_locked").message
    assert "is over" not in caplog.text


def test_a_worker_counts_as_hung_when_a_job_makes_no_progress_or_no_tick_comes(monkeypatch):
    runner, job = jobs.Runner(), periodic.Job("slow", print, 1, "sweeps", 1)
    monkeypatch.setattr(periodic, "running", {periodic.get_ident(): (job, time.monotonic() - 61)})
    assert "the job slow" in runner.hung()
    periodic.still_working()
    assert runner.hung() is None
    periodic.running.clear()
    monkeypatch.setattr(jobs, "NO_TICK_SECONDS", 0)
    assert "no tick" in runner.hung()


@pytest.mark.parametrize("kind", ["cluster", "replica"])
def test_a_redis_that_cannot_serve_gets_one_line(transactional_db, settings, kind):
    class Unfit(private.Redis):
        def prepare(self, account, sockets):
            options = {
                "cluster": ["--cluster-enabled", "yes", "--dir", sockets],
                "replica": ["--replicaof", "127.0.0.1", "0"],
            }
            return super().prepare(account, sockets) + options[kind]

    redis = Unfit(folders.make())
    try:
        with redis.used():
            settings.REDIS_URL = redis.url
            with pytest.raises(deployment.CannotRun, match="not a cluster or a replica"):
                broker.probe()
            if kind == "cluster":
                refused = handrail("worker", env={"HANDRAIL_REDIS_URL": redis.url}, check=False)
                assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1)
    finally:
        folders.remove(redis.folder)


def test_empty_settings_are_named_in_one_line(transactional_db):
    said = handrail("migrate", env={"HANDRAIL_DATABASE_URL": "", "HANDRAIL_SMTP_HOST": " "}).stderr
    assert said.splitlines() == [
        "Set but empty, so the default is used: HANDRAIL_DATABASE_URL, HANDRAIL_SMTP_HOST."
    ]


def test_the_troubleshooting_page_has_every_fault_and_the_rules_use_real_metrics(healthy, client):
    page = (CHECKOUT / "docs/run/troubleshooting.md").read_text()
    types = {*faults.TYPES, monitor.OUTAGE, monitor.RESTART}
    assert [type for type in types if f"`{type}`" not in page] == []
    metrics = client.get("/metrics", headers={"Authorization": "Bearer token"}).text
    [group] = yaml.safe_load((CHECKOUT / "deploy/alerts.yml").read_text())["groups"]
    used = {name for rule in group["rules"] for name in re.findall(r"handrail_\w+", rule["expr"])}
    assert len(used) > 2
    assert [name for name in used if f"# TYPE {name} " not in metrics] == []
