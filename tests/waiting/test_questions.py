"""A reviewer asks and the agent answers, or the reviewer sends it back."""

from uuid import UUID, uuid4

import pytest

from handoffs import clock
from handoffs.audit.erasure import erase_before, erase_handoffs
from handoffs.models import Attachment, Endpoint, Notice, Webhook
from tests.cast import ago
from tests.gate.helpers import Bot, later, ok, problem, vote
from tests.waiting.permits import HOUR, PERMIT, at, do, row


def ask(who, id, text="Is it in the flood zone?"):
    return ok(do(who, id, "questions", text=text), 201)["id"]


def answer(bot, id, question, text="It is not.", **fields):
    return do(bot, id, f"questions/{question}/answer", text=text, **fields)


def test_the_agent_is_asked_and_answers_while_the_handoff_stays_the_reviewers(office):
    Endpoint.objects.create(agent=office.bot.agent, url="", secret="")
    id = office.open(answers_questions=True)
    before = office.read(id)
    question = ask(office.clerk, id)

    waiting = ok(office.bot.resume(id), 202)
    asked = {"id": question, "text": "Is it in the flood zone?", "by": "clerk@example.org"}
    assert (waiting["question"], waiting["claimed_by"]) == (asked, "clerk@example.org")
    assert question in Webhook.objects.get(type="handoff.question_asked").body
    assert ok(office.clerk.get("/queue"))["items"][0]["question"] == asked

    answered = ok(answer(office.bot, id, question))
    assert (answered["question"], answered["payload"]) == (None, PERMIT)
    assert Notice.objects.get(topic="answer").person == "clerk@example.org"
    assert problem(vote(office.clerk, id, digest=before["digest"])) == (409, "stale_digest")
    assert ok(answer(office.bot, id, question)) == answered
    assert problem(answer(office.bot, id, question, "It is.")) == (409, "already_answered")
    assert ok(vote(office.clerk, id, digest=answered["digest"]))["status"] == "accepted"


def test_only_a_reviewer_asks_and_only_an_agent_that_said_it_can_answers(office):
    silent, id = office.open(), office.open("memo", answers_questions=True)
    assert problem(do(office.clerk, silent, "questions", text="Why?")) == (409, "cannot_answer")
    assert problem(do(office.manager, id, "questions", text="Why?")) == (403, "not_eligible")
    assert problem(do(office.clerk, id, "questions", text="\n")) == (422, "invalid")
    assert office.events(id) == ["opened"]
    question = ask(office.clerk, id)
    assert problem(do(office.second, id, "questions", text="Why?")) == (409, "claimed")
    assert problem(answer(office.clerk, id, question)) == (403, "agents_only")
    assert problem(answer(Bot(office.api, "permits", "agent"), id, question)) == (404, "not_found")
    assert problem(answer(office.bot, id, uuid4())) == (404, "not_found")
    assert problem(answer(office.bot, id, question, attachments=[uuid4()])) == (422, "invalid")
    assert problem(answer(office.bot, id, question, " ")) == (422, "invalid")
    with later(hours=10):
        assert office.read(id)["status"] == "expired"  # and not accepted by its fallback


def test_the_clock_stands_still_until_the_last_open_question_is_answered(office):
    id = office.bot.call("refund", {"amount": 5}, answers_questions=True)["handoff"]
    start, due = row(id).opened_at, row(id).due_at
    with clock.pretend(start + HOUR):
        first, second = ask(office.clerk, id), ask(office.clerk, id, "And the fee?")
    with clock.pretend(start + 2 * HOUR):
        assert ok(answer(office.bot, id, first))["question"]["id"] == second
    with clock.pretend(start + 3 * HOUR):
        answered = ok(answer(office.bot, id, second))
    assert (at(answered["due_at"]), answered["breached_at"]) == (due + 2 * HOUR, None)


def test_without_max_hold_a_question_leaves_the_clock_running(office):
    id = office.open("quick", answers_questions=True)
    due = row(id).due_at
    ask(office.clerk, id)
    assert row(id).due_at == due


def test_an_answers_files_are_kept_shown_and_erased_with_the_handoff(office):
    id = office.open(answers_questions=True)
    file = ok(office.bot.post("/attachments", files={"file": ("map.txt", b"Zone C")}), 201)["id"]
    ok(answer(office.bot, id, ask(office.clerk, id), attachments=[file]))
    ask(office.clerk, id, "Whose flood map?")
    erase_before(clock.now() + HOUR, actor="test", reason="Old")
    assert office.clerk.get(f"/handoffs/{id}/attachments/{file}").content == b"Zone C"

    ok(vote(office.clerk, id))
    erase_handoffs([UUID(id)], actor="test", reason="Asked for")
    assert not Attachment.objects.exists()
    left = str(vars(row(id))) + office.manager.get(f"/handoffs/{id}/events").text
    assert "flood" not in left
    assert "It is not" not in left


def test_being_sent_back_is_no_rejection_and_the_revision_carries_on_the_clock(office, settings):
    with ago(hours=1):
        id = office.open()
        ok(do(office.manager, id, "extend", by="30 min", reason="Holiday"))
    first = office.read(id)
    for _ in range(settings.MAX_REJECTIONS + 1):
        ok(vote(office.clerk, id, "needs-info"))
        id = office.open(revises=id)
    revised = office.read(id)
    for name in ("warn_at", "due_at", "expires_at"):
        assert revised[name] == first[name]

    ok(vote(office.clerk, id, "reject"))
    afresh = office.read(office.open(revises=id))
    assert at(afresh["due_at"]) - at(afresh["opened_at"]) == 2 * HOUR


def test_a_late_revision_is_breached_but_has_the_grace_period(office, settings):
    with ago(hours=20):
        id = office.open()
        ok(vote(office.clerk, id, "needs-info"))
    revised = office.read(office.open(revises=id))
    assert (revised["status"], at(revised["breached_at"])) == ("pending", row(id).due_at)
    grace = at(revised["expires_at"]) - at(revised["opened_at"])
    assert grace.total_seconds() == pytest.approx(settings.GRACE_SECONDS)


def test_the_stage_that_sent_it_back_carries_on_its_clock_when_the_revision_reaches_it(office):
    with ago(hours=3):
        id = office.open("tower")
        due = office.confirm(office.clerk, id)["due_at"]
    ok(vote(office.engineer, id, "needs-info"))
    revision = office.open("tower", revises=id)
    assert office.read(revision)["breached_at"] is None
    assert office.confirm(office.clerk, revision)["due_at"] == due
