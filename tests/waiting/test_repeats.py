"""A person's script sends a call again because its answer was lost."""

import pytest

from tests.cast import opened
from tests.gate.helpers import ok, problem, vote
from tests.waiting.permits import row


def send(who, id, verb, body, key="first-try"):
    return who.post(f"/handoffs/{id}/{verb}", body, key=key)


@pytest.mark.parametrize(
    ("verb", "body", "event"),
    [
        ("extend", {"by": "1 h", "reason": "Snow"}, "extended"),
        ("hold", {"reason": "Snow"}, "held"),
        ("comments", {"text": "Snow"}, "commented"),
        ("withdraw", {"reason": "Snow"}, "withdrawn"),
    ],
)
def test_a_repeat_with_the_same_key_does_nothing_more(office, verb, body, event):
    id = office.open("tower", {"site": "Quay", "fee": 900})
    ok(vote(office.clerk, id))
    if verb == "withdraw":
        ok(vote(office.engineer, id))
    elif verb == "hold":
        id = office.open()
    first = ok(send(office.manager, id, verb, body))
    assert ok(send(office.manager, id, verb, body)) == first
    other = {name: value.replace("Snow", "Rain") for name, value in body.items()}
    assert problem(send(office.manager, id, verb, other)) == (422, "idempotency_key_reused")
    assert office.events(id).count(event) == 1


def test_a_key_is_one_person_s_and_is_not_used_up_by_a_refusal(office):
    id = office.open()
    assert problem(send(office.clerk, id, "comments", {"text": " "})) == (422, "invalid")
    for who in office.clerk, office.second:
        ok(send(who, id, "comments", {"text": "Seen"}))
    assert office.events(id).count("commented") == 2
    assert "first-try" not in str(list(row(id).events.values_list("data")))


REMARKS = pytest.mark.parametrize(
    ("path", "type"),
    [("questions", "handoff.question_asked"), ("comments", "handoff.commented")],
)


def texts(client, handoff, type):
    events = client.get(f"/handoffs/{handoff.id}/events").data["items"]
    return [event["data"]["text"] for event in events if event["type"] == type]


@REMARKS
def test_a_repeat_with_the_same_key_is_recorded_once(api, agent, clerk, path, type):
    handoff, client = opened(agent, answers_questions=True), api(clerk)
    url = f"/handoffs/{handoff.id}/{path}"
    first, again = (client.post(url, {"text": " Why? "}, key="k") for _ in "ab")
    assert first.is_success
    assert (again.status_code, again.data) == (200, first.data)
    assert client.post(url, {"text": "Who?"}, key="k").data["code"] == "idempotency_key_reused"
    assert texts(client, handoff, type) == ["Why?"]
    for key in ("other", None):
        client.post(url, {"text": "Why?"}, key=key)
    assert texts(client, handoff, type) == ["Why?"] * 3


def test_two_people_may_use_the_same_key(api, agent, clerk, teammate):
    handoff = opened(agent)
    for person in (clerk, teammate):
        api(person).post(f"/handoffs/{handoff.id}/comments", {"text": "Seen."}, key="1")
    assert texts(api(clerk), handoff, "handoff.commented") == ["Seen."] * 2
