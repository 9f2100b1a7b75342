"""Metrics, logs and `doctor`."""

import json
import logging

import pytest
from django.db import OperationalError, connection
from prometheus_client.parser import text_string_to_metric_families

from handoffs.actions.sweeping import sweep
from roles_app.site.operations import checks
from roles_app.site.operations.logs import Formatter, Hush
from tests.cast import ago, decide, opened
from tests.harness import handrail


def test_metrics_are_off_until_a_token_is_set_and_then_need_it(client, db, settings):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.METRICS_TOKEN = "right"
    for header, status in (("", 401), ("Bearer wröng", 401), ("bearer right", 200)):
        assert client.get("/metrics", headers={"Authorization": header}).status_code == status


def test_metrics_give_the_state_of_the_queues(client, agent, clerk, settings):
    for minutes in (0, 0, 55, 90):
        with ago(minutes=minutes):
            opened(agent)
    decide(clerk, opened(agent))
    sweep()
    settings.METRICS_TOKEN = "right"
    text = client.get("/metrics", headers={"Authorization": "Bearer right"}).content.decode()
    figures = {
        (sample.name.removeprefix("handrail_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    expected = {
        ("handoffs_pending", "finance", "refunds"): 4,
        ("handoffs_at_risk", "finance", "refunds"): 1,
        ("handoffs_breached", "finance", "refunds"): 1,
        ("handoffs_unresumed",): 1,
        ("opened_last_hour", "refunds"): 4,
        ("ended_last_hour", "accepted", "refunds"): 1,
        ("sla_last_hour", "breached", "refunds"): 1,
        ("sweep_lag_seconds",): 0,
    }
    assert {name: figures[name] for name in expected} == expected
    assert figures["oldest_pending_seconds", "finance", "refunds"] == pytest.approx(5400, abs=60)


@pytest.mark.parametrize("as_json", [True, False])
def test_a_logged_failure_gives_its_type_and_place_and_none_of_its_text(db, caplog, as_json):
    secret = "4111-1111"
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT %s::int", [secret])
    except Exception as error:
        assert secret in str(error)  # noqa: PT017
        log = logging.getLogger("handoffs.test")
        log.exception("Failed with %r at https://me:%s@example.org/%s", error, secret, secret)
        context = {"name": "sweep", "exc": repr(error)}
        logging.getLogger("celery.app.trace").error(
            "Task %(name)s: %(exc)s", context, exc_info=True
        )
    lines = [Formatter(as_json=as_json).format(record) for record in caplog.records]
    assert len(lines) == 2
    for line in lines:
        assert secret not in line
        assert "django.db.utils.DataError" in line
        assert "in test_a_logged_failure" in line
    if as_json:
        assert json.loads(lines[0])["message"].endswith("DataError' at https://example.org")


def test_an_outage_is_one_short_line_every_half_minute():
    error = OperationalError("connection refused\nIs the server running?")
    fields = {"name": "handoffs", "msg": "Failed", "exc_info": (type(error), error, None)}
    records = [logging.makeLogRecord(fields | {"created": second}) for second in range(45)]
    kept = list(filter(Hush().filter, records))
    assert [record.created for record in kept] == [0, 30]
    line = json.loads(Formatter().format(kept[0]))
    assert line["error"].endswith("OperationalError: connection refused")
    assert "traceback" not in line


def test_doctor_passes_a_healthy_installation_and_says_where_notices_go(stack):
    output = handrail("doctor", env={"HANDRAIL_REDIS_URL": stack.redis.url}).stdout
    assert "Deadlines are being swept" in output
    assert "No mail server is set up, so notices show in the app only" in output


def test_doctor_fails_on_a_dead_redis_a_stalled_sweep_and_plain_http(transactional_db, tmp_path):
    env = {"HANDRAIL_REDIS_URL": f"redis+socket://{tmp_path}/gone.sock"}
    result = handrail("doctor", "--deploy", env=env, check=False)
    problems = [
        line.split()[1] for line in result.stdout.splitlines() if line.startswith("problem")
    ]
    assert (result.returncode, set(problems)) == (1, {"Redis:", "Sweep:", "Deployment:"})
    assert "security.W012" in result.stdout


def test_doctor_notices_a_disabled_trigger_and_a_second_audit_key(db, agent, settings):
    assert {level for level, _ in checks.audit()} == {"ok"}
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE audit_seal DISABLE TRIGGER append_only")
    settings.AUDIT_KEY = "another machine's"
    trigger, key = [message for level, message in checks.audit() if level == "problem"]
    assert "audit_seal" in trigger
    assert "HANDRAIL_AUDIT_KEY" in key
