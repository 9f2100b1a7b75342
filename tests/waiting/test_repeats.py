"""A script whose answer was lost sends its question or comment again, with the same key."""

import pytest

from tests.cast import opened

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
    assert (again.status_code, again.data) == (first.status_code, first.data)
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
