import random
import shlex
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from handoffs.models import Event, Version
from roles_app.actions.agents import workflow_names
from roles_app.pages.admin.first_handoff import STARTER_SPEC, example_call
from roles_app.pages.admin.spec_review import diff
from roles_app.queries.specs import current_spec
from roles_app.spec import load
from tests.admin.world import with_lookups
from tests.cast import REFUNDS, apply, make_agent, opened

QUICKER = REFUNDS.replace("60 min", "30 min")


def upload(office, data, name="spec.yaml"):
    return office.post("/admin/specs/new/", {"file": SimpleUploadedFile(name, data)})


def apply_from(office, review):
    return office.post("/admin/specs/apply/", review.context["apply"])


def test_a_spec_is_reviewed_and_only_then_applied(refunds, office, admin):
    review = upload(office, QUICKER.encode())
    changed = [row for row in review.context["review"].diff if row.change != "same"]
    assert [(row.change, row.text.strip()) for row in changed] == [
        ("removed", "within: 60 min"),
        ("added", "within: 30 min"),
    ]
    assert Version.objects.count() == 1

    assert apply_from(office, review).url == "/admin/specs/refunds/2/"
    assert Version.objects.get(number=2).applied_by == admin.email
    assert office.get("/admin/specs/refunds/2/download/").text == QUICKER
    apply_from(office, review)  # a double click
    assert Version.objects.count() == 2


def test_a_review_that_another_version_has_overtaken_applies_nothing(refunds, office):
    review = upload(office, QUICKER.encode())
    apply(REFUNDS.replace("16 h", "8 h"))
    again = apply_from(office, review)
    assert (again.status_code, Version.objects.count()) == (409, 2)
    assert "Apply as version 3" in again.text
    assert apply_from(office, again).status_code == 302


def test_a_version_that_ends_pending_work_is_applied_only_once_that_is_ticked(agent, office):
    handoff = opened(agent)
    review = upload(office, REFUNDS.replace("maximum: 5000", "maximum: 100").encode())
    assert "It would end 1 pending handoff." in review.text
    refused = apply_from(office, review)
    assert (refused.status_code, Version.objects.count()) == (409, 1)
    ticked = refused.context["apply"] | {"end_pending": "on"}
    assert office.post("/admin/specs/apply/", ticked).status_code == 302
    handoff.refresh_from_db()
    assert (handoff.status, handoff.void_cause) == ("cancelled", "spec_changed")


def test_a_file_saved_on_windows_or_pasted_is_the_same_spec(refunds, office):
    crlf = REFUNDS.replace("\n", "\r\n")
    for review in (
        upload(office, crlf.encode("utf-8-sig")),
        office.post("/admin/specs/new/", {"text": crlf}),
    ):
        assert "nothing to apply" in review.text
        assert review.context["review"].diff == []


def test_a_spec_with_no_name_keeps_its_files_name_through_an_edit(db, office):
    unnamed = STARTER_SPEC.replace("workflow: expenses\n", "")
    apply_from(office, upload(office, unnamed.encode(), "travel.yaml"))
    form = office.get("/admin/specs/new/", {"from": Version.objects.get().id}).context["form"]
    edited = {"name": form["name"].value(), "text": form["text"].value().replace("60", "5")}
    assert (
        apply_from(office, office.post("/admin/specs/new/", edited)).url == "/admin/specs/travel/2/"
    )


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (REFUNDS.replace("sla_ref: finance", "sla_rf: <b>", 1).encode(), "sla_rf: &lt;b&gt;"),
        (b"\xff\xfe\x00", "Error, line"),
        (b"a: \x00", "Error, line"),
        (b"#" * (2**20 + 1), "Error, line"),
        (b"", "empty"),
    ],
    ids=["typo", "binary", "nul", "large", "empty"],
)
def test_a_bad_file_gets_its_findings_and_stores_nothing(db, office, data, says):
    response = upload(office, data)
    assert response.status_code == 422
    assert says in response.text
    assert not Version.objects.exists()


def test_a_review_names_the_agents_that_would_lose_a_role(agent, office):
    review = upload(office, REFUNDS.replace("support-agent", "helper").encode())
    assert "holds support-agent, which it could no longer use" in review.text


def test_a_review_replays_recent_calls_and_records_nothing(agent, office, api):
    apply(with_lookups("blocked"))
    for number in range(3):
        call = {"run_id": f"run-{number}", "tool": "lookup", "arguments": {}}
        assert api(agent).post("/tool-calls", call).data["verdict"] == "deny"
    before = Event.objects.count()
    review = upload(office, with_lookups("auto").encode())
    (change,) = review.context["review"].replay.changes
    assert (change.name, change.before, change.after, change.count) == (
        "lookup",
        "deny",
        "allow",
        3,
    )
    assert "Less strict" in review.text
    assert Event.objects.count() == before


def test_the_example_call_of_a_judgment_step_is_one_that_the_api_takes(db, api):
    apply(Path("examples/permit-triage.yaml").read_text())
    (workflow,) = workflow_names()
    agent = make_agent("bot", workflow, current_spec(workflow).agent_roles)
    call = example_call(agent)
    answer = api(agent).post("/handoffs", shlex.split(call.open)[-1].encode())
    assert (answer.status_code, call.needs_editing) == (201, False)


def test_the_starter_spec_has_no_findings():
    assert load(STARTER_SPEC.encode(), name="starter").findings == ()


def test_a_diff_turns_the_old_text_into_the_new():
    rng = random.Random(3)
    for _ in range(300):
        old = rng.choices("abcdef", k=rng.randrange(40))
        new = [line if rng.random() < 0.9 else "x" for line in old if rng.random() < 0.95]
        new.insert(rng.randrange(len(new) + 1), "y")
        rows = diff("\n".join(old), "\n".join(new))
        removed = {row.old for row in rows if row.change == "removed"}
        built = [line for number, line in enumerate(old, 1) if number not in removed]
        for row in rows:
            if row.change == "added":
                built.insert(row.new - 1, row.text)
        assert built == new
