from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from math import ceil
from random import Random

import pytest

from handoffs.models import Alert
from roles_app.conduct.metrics import judge_due_metrics, record_metric
from roles_app.conduct.models import Sample
from roles_app.conduct.requests import Recording
from roles_app.conduct.scheduling import fire_due_behaviors
from roles_app.conduct.targets import status_of
from roles_app.spec import Target
from tests.cast import ago, apply, caller, make_agent, make_user
from tests.conduct.helpers import delivered
from tests.conduct.specs import OFFICE
from tests.gate.helpers import later, ok, problem


def record(bot, metric, value=None, **labels):
    return ok(bot.post("/metrics", {"metric": metric, "value": value, "labels": labels}), 201)


def read(bot, metric):
    [reading] = ok(bot.get("/metrics", metric=metric))["items"]
    return reading


def standing(bot, metric):
    reading = read(bot, metric)
    return reading["value"], reading["status"]


def test_a_counter_adds_exactly(secretary):
    for value in (Decimal("0.1"), Decimal("0.2"), None, 10**18):
        record(secretary, "words", value)
    assert standing(secretary, "words") == (Decimal("1000000000000000001.3"), "no-target")


def test_a_counter_is_judged_over_its_period_once_it_has_had_one(secretary):
    assert standing(secretary, "meetings") == (None, "no-data")
    record(secretary, "meetings", 2)
    assert standing(secretary, "meetings") == (2, "collecting")
    with later(days=6):
        record(secretary, "meetings")
        assert standing(secretary, "meetings") == (3, "met")
    with later(days=8):
        assert standing(secretary, "meetings") == (1, "missed")
        assert read(secretary, "meetings")["total"] == 3


def test_a_gauge_is_judged_by_the_latest_value_of_its_worst_label_set(secretary):
    record(secretary, "backlog", 40, room="north")
    record(secretary, "backlog", 2, room="south")
    assert standing(secretary, "backlog") == (40, "critical")
    record(secretary, "backlog", 12, room="north")
    assert standing(secretary, "backlog") == (12, "missed")
    series = read(secretary, "backlog")["series"]
    assert [(s["labels"]["room"], s["value"]) for s in series] == [("north", 12), ("south", 2)]


@pytest.mark.parametrize("size", [1, 2, 20, 100, 137])
def test_percentiles_and_buckets_agree_with_the_sorted_values(secretary, size):
    random, actor = Random(size), caller(make_agent("bulk", "office", ["secretary"]))
    values = [
        random.choice([10, 50, Decimal(random.randint(-99, 9999)) / 100]) for _ in range(size)
    ]
    for value in values:
        record_metric(Recording(metric="delay", value=value), actor=actor)
    with ago(minutes=61):
        record(secretary, "delay", 10**6)
    reading, values = read(secretary, "delay"), sorted(values)
    expected = {f"p{p}": values[ceil(Decimal(p * size) / 100) - 1] for p in (5, 50, 90, 95, 99)}
    assert (reading["percentiles"], reading["value"]) == (expected, expected["p95"])
    assert (reading["count"], reading["sum"], reading["max"]) == (size, sum(values), values[-1])
    assert reading["buckets"] == [
        {"up_to": 10, "count": sum(value <= 10 for value in values)},
        {"up_to": 50, "count": sum(10 < value <= 50 for value in values)},
        {"up_to": None, "count": sum(value > 50 for value in values)},
    ]


def test_a_distribution_with_a_floor_is_judged_by_its_low_end(secretary):
    for value in (5, 5, 5, 3):
        record(secretary, "score", value)
    assert standing(secretary, "score") == (3, "missed")


@pytest.mark.parametrize(
    ("operator", "warning", "critical", "statuses"),
    [
        (">=", 8, 5, {10: "met", 9: "missed", 8: "missed", 7: "warning", 4: "critical"}),
        (">", None, None, {10: "missed", 11: "met"}),
        ("<=", 8, 12, {8: "met", 9: "warning", 12: "warning", 13: "critical"}),
        ("==", 12, 5, {10: "met", 11: "missed", 13: "warning", 4: "critical"}),
    ],
)
def test_thresholds_lie_on_the_side_that_the_operator_fails(operator, warning, critical, statuses):
    target = Target(
        value=10, operator=operator, warning_threshold=warning, critical_threshold=critical
    )
    assert {value: status_of(target, value) for value in statuses} == statuses


def test_a_critical_metric_alerts_and_fires_once_until_it_recovers(secretary):
    open_alerts = Alert.objects.filter(type="metric_critical", resolved_at=None)
    for value, behaviors, alerts in (
        (5, [], 0),
        (25, ["dig-out"], 0),
        (40, ["dig-out", "own-up"], 1),
        (41, ["dig-out", "own-up"], 1),
        (5, ["dig-out", "own-up"], 0),
        (21, ["dig-out", "own-up", "dig-out"], 0),
    ):
        record(secretary, "backlog", value)
        judge_due_metrics()
        assert (delivered(), open_alerts.count()) == (behaviors, alerts), value


def test_a_metric_with_many_samples_is_judged_less_often(secretary, monkeypatch):
    monkeypatch.setattr("roles_app.conduct.metrics.SAMPLES_A_SECOND", 0.01)
    for value in (1, 99):
        record(secretary, "backlog", value)
        judge_due_metrics()
    assert not Alert.objects.exists()
    with later(minutes=2):
        judge_due_metrics()
    assert Alert.objects.exists()


@pytest.mark.parametrize("cause", ["time", "spec"])
def test_an_alert_ends_when_its_values_age_out_or_its_metric_goes(secretary, cause):
    record(secretary, "backlog", 99)
    judge_due_metrics()
    if cause == "spec":
        apply(OFFICE.replace("id: backlog", "id: pile"))
        fire_due_behaviors()
    with later(days=31 if cause == "time" else 0):
        judge_due_metrics()
    assert Alert.objects.get(type="metric_critical").resolved_at


def test_a_worker_judges_what_agents_record_at_once_and_repeat(stack, secretary):
    def send(number):
        body = {"metric": "words", "value": number % 10}
        return secretary.post("/metrics", body, key=f"k{number % 10}").status_code

    record(secretary, "backlog", 25)
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(send, range(30))) == [200] * 20 + [201] * 10
    assert read(secretary, "words")["value"] == 45
    [item] = ok(secretary.post("/inbox/lease", wait=60))["items"]
    assert item["body"]["behavior"] == "dig-out"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"metric": "meeting"}, "metric"),
        ({"value": -1}, "value"),
        ({"value": "1"}, "value"),
        ({"value": True}, "value"),
        ({"value": Decimal("1e400")}, "value"),
        ({"metric": "backlog"}, "value"),
        ({"labels": {"floor": "2"}}, "labels.floor"),
        ({"labels": {"room": 2}}, "labels.room"),
        ({"at": "2999-01-01T00:00:00Z"}, "at"),
    ],
)
def test_a_bad_value_is_refused_by_name(secretary, body, field):
    answer = secretary.post("/metrics", {"metric": "meetings", **body})
    assert (answer.status_code, answer.data["errors"][0]["field"]) == (422, field)
    assert not Sample.objects.exists()


def test_metrics_belong_to_their_role_and_labels_to_the_managers(
    secretary, archivist, api, manager
):
    record(secretary, "meetings", room="north")
    assert problem(archivist.post("/metrics", {"metric": "meetings"})) == (422, "invalid")
    as_secretary = {"metric": "meetings", "role": "secretary"}
    assert problem(archivist.post("/metrics", as_secretary)) == (403, "role_not_held")
    assert ok(archivist.get("/metrics", role="secretary"))["items"] == []
    assert read(api(make_user("chair@example.org", "chairs")), "meetings")["series"] == []
    assert read(api(manager), "meetings")["series"][0]["labels"] == {"room": "north"}
