"""Reviewers' own files, and the case file."""

import io
from datetime import timedelta
from zipfile import ZipFile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from handoffs import clock
from handoffs.actions.attachments import add_attachment
from handoffs.actions.claims import comment_on_handoff
from handoffs.actions.withdrawing import withdraw_vote
from handoffs.audit.erasure import erase_before, erase_handoffs
from handoffs.domain import votes
from handoffs.models import Attachment, Event
from handoffs.queries.documents import page_path
from roles_app.actions.tool_calls import check_tool_call
from roles_app.gate.requests import ToolCall
from tests.cast import apply, caller, decide, make_user, opened
from tests.desk.browsing import button
from tests.desk.forms import form_of, fresh, send, words
from tests.desk.travel import OPENAI, TRAVEL, cancel, signed
from tests.harness import assert_accessible, assert_fits, browser_of


def upload(who, name, content=b"Seen"):
    return add_attachment(name, io.BytesIO(content), actor=caller(who))[0].id


def unzipped(content):
    archive = ZipFile(io.BytesIO(content))
    files = {name: archive.read(name) for name in archive.namelist()}
    return files.pop("case-file.html").decode(), files


def run_file(user):
    address = "/workflows/travel/runs/case-file/?run_id=trip"
    return unzipped(b"".join(browser_of(user).get(address).streaming_content))


def test_the_agent_gets_the_files_on_a_decision_and_none_on_a_comment(api, bot, signer):
    handoff, person = cancel(bot), api(signer)
    one = f"/handoffs/{handoff.id}"
    note, letter, spare = (
        person.post("/attachments", files={"file": (name, name.encode())}).data["id"]
        for name in ("note", "letter", "spare")
    )
    assert person.post(f"{one}/comments", {"attachments": [note]}).status_code == 200
    person.post(f"{one}/decision", {"outcome": "approve", "attachments": [letter]})

    assert api(bot).post(f"{one}/resume").data["decision"]["attachments"] == [letter]
    assert api(bot).get(f"{one}/attachments/{letter}").content == b"letter"
    assert api(bot).get(f"{one}/attachments/{note}").status_code == 404
    assert note not in api(bot).get(f"{one}/events").text
    assert person.get(f"{one}/attachments/{note}").content == b"note"
    assert person.get(f"{one}/attachments/{spare}").status_code == 404


def test_only_ones_own_unused_upload_can_be_attached(api, bot, signer, checker):
    handoff, used = cancel(bot), upload(signer, "used")
    comment_on_handoff(cancel(bot).id, actor=caller(signer), text="", attachments=[used])
    for id in (upload(bot, "agent's"), upload(checker, "colleague's"), used):
        vote = {"outcome": "approve", "attachments": [id]}
        refused = api(signer).post(f"/handoffs/{handoff.id}/decision", vote)
        assert [error["field"] for error in refused.data["errors"]] == ["attachments.0"]
    assert fresh(handoff).status == "pending"


def test_the_files_of_every_stage_reach_the_agent(bot, signer):
    handoff, member = opened(bot, "second-check", {"booking": "VIP"}), make_user("b@x.org", "board")
    files = [upload(signer, "first"), upload(member, "second")]
    voted = decide(signer, handoff, attachments=files[:1])
    ended = decide(member, handoff, attachments=files[1:], digest=voted.digest)
    assert votes.read_decision(ended.decision).attachments == files


@pytest.mark.parametrize("cause", ["withdrawn", "left", "new version"])
def test_the_files_of_a_vote_that_no_longer_counts_stay_from_the_agent(api, bot, signer, cause):
    handoff, member = opened(bot, "second-check", {"booking": "VIP"}), make_user("b@x.org", "board")
    leads, boards = upload(signer, "lead's"), upload(member, "board's")
    voted = decide(signer, handoff, attachments=[leads])
    if cause == "left":
        signer.teams.clear()
    decide(member, handoff, attachments=[boards], digest=voted.digest)
    if cause == "withdrawn":
        withdraw_vote(handoff.id, actor=caller(member), reason="The wrong file")
    if cause == "new version":
        apply(TRAVEL.replace("id: lead, sla_ref: Leads", "id: lead, sla_ref: Heads"))
    team = {"withdrawn": "board", "left": "leads", "new version": "heads"}[cause]
    decide(make_user("c@x.org", team), handoff, digest=fresh(handoff).digest)

    kept, dropped = (leads, boards) if cause == "withdrawn" else (boards, leads)
    one = f"/handoffs/{handoff.id}"
    assert api(bot).post(f"{one}/resume").data["decision"]["attachments"] == [str(kept)]
    assert api(bot).get(f"{one}/attachments/{dropped}").status_code == 404


def test_a_file_outlives_a_refused_form_and_goes_when_its_handoff_is_erased(bot, signer):
    handoff, client = cancel(bot), browser_of(signer)
    refused = send(client, handoff, outcome="reject", files=SimpleUploadedFile("<b>.txt", b"Why"))
    assert refused.status_code == 422
    assert any(name.startswith("file:") for name in form_of(refused))
    erase_before(clock.now() + timedelta(1), actor="test", reason="Old")
    send(client, handoff, page=refused, outcome="reject", rationale="See the file")
    [id] = votes.read_decision(fresh(handoff).decision).attachments
    assert "See the file <b>.txt" in words(client.get(page_path(handoff)))
    assert b"".join(client.get(f"{page_path(handoff)}attachments/{id}/")) == b"Why"

    erase_handoffs([handoff.id], actor="test", reason="Asked")
    assert not Attachment.objects.exists()
    assert "attachments" not in fresh(handoff).decision


def test_a_runs_case_file_has_what_its_reader_may_see(bot, checker, signer, manager):
    look = ToolCall(tool="lookup", arguments={"who": "Passport 77"}, run_id="trip", state="Inner")
    for _ in range(25):
        check_tool_call(look, actor=caller(bot))
    first = signed(bot, checker, edits={"fee": 80}, attachments=[upload(checker, "x-ray", b"Ribs")])
    comment_on_handoff(first.id, actor=caller(checker), text="Between clerks")
    ticket = upload(bot, "../../ticket.pdf", b"%PDF-" * 100_000)
    handoff = cancel(bot, context={"messages": OPENAI}, attachments=[ticket], state="Inner")
    comment_on_handoff(handoff.id, actor=caller(signer), text="Rang <i>her</i>")
    decide(signer, handoff, rationale="Within policy", edits={"booking": "ZF5"})

    page, files = run_file(signer)
    for said in ("more than 500", "Rang &lt;i&gt;her", "Within policy", "ZF4", "ZF5", "Go ahead?"):
        assert said in page
    for kept in ("Asthma", "Between clerks", "Passport 77", "x-ray", "4711", "Inner", "<script"):
        assert kept not in page
    assert page.count("Tool call: lookup") == 25
    [(name, content)] = files.items()
    assert (name.count("/"), content) == (1, b"%PDF-" * 100_000)
    assert f'href="{name}"' in page

    page, files = run_file(manager)
    assert all(said in page for said in ("Asthma", "Between clerks", "Passport 77"))
    assert not any(kept in page for kept in ("4711", "Inner"))
    assert b"Ribs" in files.values()
    readers = Event.objects.filter(type="run.exported").order_by("id")
    assert [event.actor for event in readers] == [str(caller(signer)), str(caller(manager))]


def test_questions_and_their_answers_are_in_the_case_file(api, bot, checker):
    handoff = opened(bot, "first-check", {"booking": "A", "fee": 1}, answers_questions=True)
    one = f"/handoffs/{handoff.id}"
    asked = api(checker).post(f"{one}/questions", {"text": "Which fare?"}).data
    answer = {"text": "Flexible", "attachments": [upload(bot, "rules.txt", b"Fare rules")]}
    api(bot).post(f"{one}/questions/{asked['id']}/answer", answer)
    page, files = unzipped(api(checker).get(f"{one}/case-file").content)
    assert (page.count("Which fare?"), page.count("Flexible")) == (1, 1)
    assert list(files.values()) == [b"Fare rules"]


def test_a_handoffs_case_file_is_whole_and_on_the_record(api, web, bot, checker, signer):
    payload = {"booking": [f"Leg {n}" for n in range(3000)], "fee": 1}
    handoff = opened(bot, "first-check", payload, run_id="trip")
    cancel(bot)
    address = f"/handoffs/{handoff.id}/case-file"
    assert [api(who).get(address).status_code for who in (signer, bot)] == [404, 403]
    page, _ = unzipped(api(checker).get(address).content)
    assert "Leg 2999" in page
    assert "checker@example.org downloaded the case file" in page
    assert "cancel_booking" not in page
    shown = words(browser_of(checker).get(page_path(handoff)))
    assert shown.count("You downloaded the case file") == 1
    assert "exported" not in api(bot).get(f"/handoffs/{handoff.id}/events").text

    decide(checker, handoff, "reject", rationale="Too many legs")
    erase_handoffs([handoff.id], actor="test", reason="Asked")
    page, _ = unzipped(api(checker).get(address).content)
    assert "has been erased" in page
    assert not any(kept in page for kept in ("Leg 1", "Too many legs"))


@pytest.mark.parametrize(("width", "scheme"), [(1366, "light"), (375, "dark")])
def test_a_reviewer_reads_the_case_attaches_a_file_and_downloads_it_all(
    web, make_page, bot, checker, signer, tmp_path, width, scheme
):
    signed(bot, checker, edits={"fee": 80})
    handoff = cancel(bot, context={"messages": OPENAI * 2})
    page = make_page(signer, viewport={"width": width, "height": 768}, color_scheme=scheme)
    page.goto(page_path(handoff))
    expect(page.get_by_text("That refunds").last).to_be_visible()
    expect(page.get_by_text("Follow the policy.").last).to_be_hidden()
    if width > 1000:
        expect(button(page, "Approve")).to_be_in_viewport(ratio=1)
    page.locator("#decision").get_by_text("Attach files").click()
    scan = {"name": "scan.bin", "mimeType": "text/plain", "buffer": b"1" * 7_000_000}
    page.locator("#decision-files").set_input_files(scan)
    assert_accessible(page)
    assert_fits(page)
    button(page, "Reject").click()
    expect(page.get_by_role("checkbox", name="scan.bin")).to_be_checked()
    page.get_by_role("textbox", name="Reason").fill("See the scan")
    button(page, "Reject").click()
    expect(page.get_by_text("You chose")).to_be_visible()

    page.goto(page_path(handoff))
    with page.expect_download() as download:
        page.get_by_role("link", name="Download it").click()
    html, files = unzipped(download.value.path().read_bytes())
    assert list(files.values()) == [scan["buffer"]]
    (tmp_path / "case-file.html").write_text(html)
    page.goto((tmp_path / "case-file.html").as_uri())
    expect(page.get_by_text("See the scan")).to_be_visible()
    assert_accessible(page)
    assert_fits(page)
