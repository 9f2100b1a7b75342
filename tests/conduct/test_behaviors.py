from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from handoffs import clock
from handoffs.audit.erasure import erase_before, erase_run
from handoffs.models import Endpoint, Event, EventContent, Webhook
from roles_app.conduct.models import Announcement, Firing
from roles_app.conduct.scheduling import fire_due_behaviors
from roles_app.models import InboxItem
from roles_app.spec import load
from tests.cast import apply, make_agent, make_user
from tests.conduct.helpers import delivered, inbox
from tests.conduct.specs import OFFICE, ticking
from tests.gate.helpers import later, ok, problem


def announce(bot, event, **fields):
    return ok(bot.post("/events", {"event": event, **fields}), 201)


def fired(bot, event, **fields):
    return [each["behavior"] for each in announce(bot, event, **fields)["behaviors"]]


def in_hours(hours):
    return (clock.now() + timedelta(hours=hours)).isoformat()


def tick(**duration):
    with later(**duration):
        fire_due_behaviors()
    return delivered()


@pytest.mark.parametrize(
    ("context", "own"),
    [("meeting", ["greet"]), ("chat", ["reply"]), (None, ["tidy"]), ("always", [])],
)
def test_an_event_fires_the_behaviors_of_its_context_by_priority(secretary, context, own):
    assert fired(secretary, "joined", context=context) == ["log", *own]
    assert [item["behavior"] for item in inbox(secretary)] == ["log", *own]


def test_a_role_stays_in_the_last_context_named_until_that_lapses(secretary):
    announce(secretary, "opened", context="meeting")
    announce(secretary, "chat-booked", context="chat", at=in_hours(1))
    assert fired(secretary, "joined") == ["log", "greet"]
    assert ok(secretary.get("/roles/secretary"))["context"] == "meeting"
    with later(hours=5):
        assert sorted(fired(secretary, "joined")) == ["log", "tidy"]


def test_another_role_gets_the_facts_in_its_inbox_and_none_by_webhook(secretary, api):
    agent = make_agent("listener", "office", ["archivist"])
    Endpoint.objects.create(agent=agent, url="http://127.0.0.1:9/", secret="s")
    announce(secretary, "adjourned", facts={"topic": "Salaries"}, run_id="r")
    [item] = inbox(api(agent))
    assert (item["event"]["facts"], item["by"]) == ({"topic": "Salaries"}, "agent:secretary-bot")
    hook = Webhook.objects.get()
    assert hook.type == "inbox.behavior"
    assert '"workflow":"shelve"' in hook.body
    assert "Salaries" not in hook.body


def test_a_condition_fires_only_when_it_is_true(secretary):
    assert fired(secretary, "clock", facts={"minutes_over": 11}) == ["hurry"]
    for facts, words in (({"minutes_over": 10}, "is false"), ({"minutes_over": "x"}, "cannot be")):
        answer = announce(secretary, "clock", facts=facts)
        assert answer["behaviors"] == []
        assert words in answer["skipped"][0]["reason"]
    assert announce(secretary, "clock")["skipped"] == []


def test_a_steps_result_and_a_denial_set_behaviors_off(secretary):
    step = {"step": "take-minutes", "run_id": "r", "facts": {"minutes_over": 30}}
    id = ok(secretary.post("/steps", step))["id"]
    ok(secretary.post(f"/steps/{id}/result", {}))
    ok(secretary.post("/tool-calls", {"tool": "wiki-delete", "run_id": "r"}))
    hurry, reflect = inbox(secretary)
    assert (hurry["behavior"], reflect["event"]["facts"]["name"]) == ("hurry", "wiki-delete")
    assert "minutes_over" not in hurry["event"]["facts"]


def test_a_key_cannot_set_off_the_behaviors_of_a_role_that_it_only_claims(archivist):
    claim = {"tool": "wiki-delete", "role": "secretary"}
    assert problem(archivist.post("/tool-calls", claim)) == (403, "role_not_held")
    assert delivered() == []


def test_check_warns_of_a_behavior_in_a_persons_role():
    text = ticking("0 9 * * *").replace(
        '"behaviors"', '"accountability_attribution":"human","behaviors"'
    )
    assert "idle-behavior" in [each.code for each in load(text.encode(), name="tower").warnings]


def test_an_offset_may_count_from_the_end_of_a_run(secretary):
    ok(secretary.post("/runs", {"run_id": "r"}), 201)
    ok(secretary.post("/runs/r/completion", {}))
    assert (tick(minutes=9), tick(minutes=11)) == ([], ["close"])


def test_offsets_fire_once_each_at_their_time(secretary):
    answer = announce(secretary, "meeting", at=in_hours(1), facts={"room": 4})
    assert [each["status"] for each in answer["behaviors"]] == ["scheduled"] * 2
    assert tick(minutes=44) == []
    assert tick(minutes=46) == tick(minutes=47) == ["prepare"]
    assert tick(days=3) == tick(days=4) == ["prepare", "chase"]
    with later(days=4):
        assert [item["event"]["facts"] for item in inbox(secretary)] == [{"room": 4}] * 2


def test_preparation_fires_at_short_notice_but_not_once_the_event_has_begun(secretary):
    announce(secretary, "meeting", at=in_hours(0.1))
    answer = announce(secretary, "meeting")
    assert delivered() == ["prepare"]
    assert [each["behavior"] for each in answer["skipped"]] == ["prepare"]


def test_cancelling_an_event_calls_off_what_has_yet_to_fire(secretary, archivist):
    id = announce(secretary, "meeting", at=in_hours(0.1))["id"]
    assert problem(archivist.post(f"/events/{id}/cancel")) == (404, "not_found")
    statuses = [b["status"] for b in ok(secretary.post(f"/events/{id}/cancel"))["behaviors"]]
    assert (statuses, tick(days=1)) == (["fired", "cancelled"], ["prepare"])


def test_a_behavior_that_the_spec_has_dropped_does_not_fire(secretary):
    id = announce(secretary, "meeting", at=in_hours(1))["id"]
    apply(OFFICE.replace("{id: prepare,", "{id: prepare, enabled: false,"))
    assert tick(days=1) == ["chase"]
    assert ok(secretary.get(f"/events/{id}"))["behaviors"][0]["status"] == "skipped"


def test_racing_repeats_of_an_event_or_a_press_fire_once(web, secretary):
    for path, body in (
        ("/events", {"event": "adjourned"}),
        ("/roles/secretary/behaviors/recap", None),
    ):
        with ThreadPoolExecutor(8) as pool:
            answers = [pool.submit(secretary.post, path, body, key="k") for _ in range(8)]
        assert sorted(a.result().status_code for a in answers) == [200] * 7 + [201]
    assert delivered() == ["shelve", "recap"]
    reused = secretary.post("/events", {"event": "joined"}, key="k")
    assert problem(reused) == (422, "idempotency_key_reused")


def test_only_those_who_work_in_a_workflow_fire_its_manual_behaviors(
    archivist, api, admin, outsider
):
    path, chair = "/roles/secretary/behaviors/", api(make_user("chair@example.org", "chairs"))
    assert problem(archivist.post(path + "recap")) == (404, "not_found")
    assert problem(api(admin).post(path + "recap")) == (403, "forbidden")
    assert problem(api(outsider).post(path + "recap")) == (404, "not_found")
    assert problem(chair.post(path + "greet")) == (409, "not_manual")
    ok(chair.post(path + "recap"), 201)
    assert delivered() == ["recap"]
    assert Event.objects.get(type="behavior.fired").actor == "chair@example.org"


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ({"event": ""}, 422, "event"),
        ({"event": "run.completed"}, 422, "event"),
        ({"context": "lunch"}, 422, "context"),
        ({"at": "2027-01-01T10:00:00"}, 422, "at"),
        ({"at": 1800000000}, 422, "at"),
        ({"at": "0001-01-01T00:00:00+14:00"}, 422, "at"),
        ({"at": "9999-12-31T23:59:59-12:00"}, 422, "at"),
        ({"facts": []}, 422, "facts"),
        ({"facts": {"text": "x" * 70_000}}, 413, None),
        ({"role": "archivist"}, 403, None),
    ],
)
def test_a_bad_event_is_refused_and_leaves_nothing(secretary, body, status, field):
    answer = secretary.post("/events", {"event": "joined", **body}, key="k")
    assert answer.status_code == status
    assert [error["field"] for error in answer.data["errors"]] == [field] * bool(field)
    assert not Announcement.objects.exists()
    ok(secretary.post("/events", {"event": "joined"}, key="k"), 201)


@pytest.mark.parametrize("by", ["run", "age"])
def test_erasure_leaves_no_fact_or_label(secretary, by):
    id = announce(secretary, "joined", facts={"who": "SECRET"}, run_id="r")["id"]
    labelled = {"metric": "meetings", "labels": {"room": "SECRET"}, "run_id": "r"}
    ok(secretary.post("/metrics", labelled), 201)
    assert len(inbox(secretary)) == 2
    if by == "run":
        erase_run("office", "r", actor="test", reason="asked")
    else:
        erase_before(clock.now(), actor="test", reason="old")
    metrics = secretary.get("/metrics", metric="meetings")
    kept = [*EventContent.objects.values(), *InboxItem.objects.values(), *Firing.objects.values()]
    assert "SECRET" not in f"{kept}{secretary.get(f'/events/{id}').text}{metrics.text}"
    assert ok(metrics)["items"][0]["value"] == 1


def test_retention_keeps_the_facts_of_an_event_that_is_yet_to_come(secretary):
    id = announce(secretary, "meeting", at=in_hours(48), facts={"room": 4})["id"]
    erase_before(clock.now(), actor="test", reason="old")
    assert ok(secretary.get(f"/events/{id}"))["facts"] == {"room": 4}
