import re
from html import unescape

import pytest
from django.test import Client

from handoffs import db
from handoffs.audit.erasure import erase_run
from handoffs.models import Handoff
from roles_app.models import Entry
from roles_app.pages.workflows import runs
from tests.cast import apply, make_user
from tests.conduct.helpers import delivered
from tests.conduct.specs import MINUTES, OFFICE, sprawl
from tests.gate.helpers import ok, vote
from tests.harness import browser_of

HOME = "/workflows/office/"
ROLE = HOME + "roles/secretary/"
RUN = HOME + "runs/?run_id=r"


def html(user, path):
    response = browser_of(user).get(path)
    assert response.status_code == 200
    return response.text


def rows(page):
    """Each table row as one line of text."""
    cells = re.findall(r"<tr[ >].*?</tr>", page, re.DOTALL)
    return [" ".join(unescape(re.sub(r"<[^>]*>", " ", row)).split()) for row in cells]


def row(page, words):
    [found] = [line for line in rows(page) if words in line]
    return found


@pytest.fixture
def chair(office):
    return make_user("chair@example.org", "chairs")


@pytest.fixture
def run(secretary):
    """The run `r`, with a handoff for the chairs, one for the post room and one for the board."""

    def send(path, **body):
        return secretary.post(path, {"run_id": "r", **body}).data

    send("/runs", task="SECRET task")
    # Before the step, after which it would wait for the chairs too.
    send("/tool-calls", tool="mail", arguments={"to": ["SECRET"]}, state="PRIVATE")
    step = send("/steps", step="take-minutes", facts={"note": "SECRET"}, inputs_ref="SECRET ref")
    secretary.post(f"/steps/{step['id']}/result", {"outputs_ref": "SECRET ref"})
    send("/handoffs", **MINUTES)
    send("/tool-calls", tool="wiki-delete", arguments={"page": "SECRET"})
    send("/delegations", to="archivist", task="SECRET", brief={"year": "SECRET"})
    send("/steps", step="shred-minutes", run_id="other")
    send("/steps", step="burn-SECRET")
    send("/metrics", metric="meetings", labels={"room": "SECRET"})
    send("/events", event="adjourned", facts={"note": "SECRET"})


def test_each_person_opens_only_what_is_theirs(run, chair, manager, admin, outsider):
    record = f"{HOME}records/{Entry.objects.first().id}/"
    paths = [HOME, ROLE, HOME + "runs/", RUN, HOME + "runs/?run_id=other", record]
    for user, statuses in (
        (manager, [200, 200, 200, 200, 200, 200]),
        (chair, [200, 200, 200, 200, 404, 403]),
        (admin, [200, 200, 200, 404, 404, 403]),
        (outsider, [404, 404, 404, 404, 404, 403]),
    ):
        client = browser_of(user)
        assert [client.get(path).status_code for path in paths] == statuses, user
        assert (HOME in client.get("/workflows/").text) == (user != outsider)
    assert {Client().get(path).status_code for path in paths} == {302}


def test_a_reviewer_sees_the_provenance_and_nothing_that_an_agent_wrote(run, chair, manager):
    for path in (HOME, ROLE, HOME + "runs/", RUN):
        page = html(chair, path)
        assert "SECRET" not in page
        assert "shred-minutes" not in page
        assert "run_id=other" not in page
    page, mail = html(chair, RUN), Handoff.objects.get(kind="tool:mail")
    assert "Minutes of Budget" in page
    assert str(mail.id) + "/" not in page
    assert "Another team's to decide" in row(page, "Tool call mail")
    assert "Refused Blocked" in row(page, "wiki-delete")
    assert all("SECRET" in html(manager, path) for path in (RUN, ROLE))


def test_someone_who_was_handed_one_handoff_reads_its_run_but_not_the_spec(run, outsider):
    Handoff.objects.filter(kind="approve-minutes").update(team="support")
    assert HOME + "roles/" not in html(outsider, RUN)
    assert browser_of(outsider).get(HOME).status_code == 404


def test_the_run_says_who_answers_for_each_record(run, secretary, chair, api):
    assert "shut until a person accepts: approve-minutes" in html(chair, RUN)
    ok(vote(api(chair), Handoff.objects.get(kind="approve-minutes").id))
    ok(secretary.post("/steps", {"step": "publish-minutes", "run_id": "r"}))
    page = html(chair, RUN)
    assert "A person Decided by chair@example.org" in row(page, "Handoff approve-minutes")
    assert "Opened by Minutes of Budget Allowed" in row(page, "Step publish-minutes")
    assert row(page, "Step take-minutes").endswith(
        "secretary-bot · version 1 Accountable: The agent"
    )


def test_a_record_hides_the_agents_state_and_what_was_erased(run, secretary, manager):
    page = html(manager, f"{HOME}records/{Entry.objects.get(subject='mail').id}/")
    assert ("SECRET" in page, "PRIVATE" in page) == (True, False)
    call = ok(
        secretary.post("/tool-calls", {"tool": "x", "run_id": "e", "arguments": {"a": "GONE"}})
    )
    erase_run("office", "e", actor="test", reason="asked")
    page = html(manager, f"{HOME}records/{call['id']}/")
    assert ("erased" in page, "GONE" in page) == (True, False)


def test_the_register_marks_what_is_enforced_and_what_is_only_shown(run, manager):
    page = html(manager, HOME)
    assert row(page, "Blocked tool wiki-delete").endswith("Enforced")
    assert row(page, "Ceiling mail").endswith("Enforced")
    assert row(page, "May not quote anyone").endswith("Shown only")
    assert row(page, "The minutes space only").endswith("Shown only")
    assert "Awaits review" in row(page, "shred-minutes")
    assert "Every time, before publish-minutes. Enforced Chairs Within 2 h" in row(
        page, "Approve m"
    )


@pytest.mark.parametrize(
    ("trigger", "force"),
    [("doubt > 1", "Enforced"), ("Whenever it feels unsure", "Shown only")],
)
def test_a_gate_is_enforced_only_if_a_machine_can_check_its_trigger(manager, trigger, force):
    apply(sprawl(2).replace("doubt > 1", trigger))
    assert force in row(html(manager, "/workflows/sprawl/"), "Ask 0 ask-0")


NOTED = """
workflow: noted
agent_roles:
  - role_id: buyer
    owned_units: [quote]
    hitl_handoffs:
      - {handoff_id: big-order, trigger: total > 500 (before tax), payload_to_human: [total],
         resume_branch: order (from the cheapest supplier)}
    policies:
      - {id: local, type: tool_access, rules: [{target: {pattern: ship, attributes: {miles: 50}}}]}
"""


def test_the_authors_notes_and_attributes_are_shown(manager):
    apply(NOTED)
    page = html(manager, "/workflows/noted/")
    assert "before tax" in row(page, "from the cheapest supplier")
    assert "Shown only" in row(page, "ship: miles is 50")
    assert "Miles: 50." in html(manager, "/workflows/noted/roles/buyer/")


def test_any_version_can_be_read_as_it_was(office, chair):
    apply(OFFICE.replace("May not quote anyone by name", "May not use initials"))
    assert "May not use initials" in html(chair, HOME)
    for path in (HOME, ROLE):
        old = html(chair, path + "?version=1")
        assert "no longer in force" in old
        assert "May not quote anyone by name" in old
        assert "initials" not in old
        assert "Run now" not in old


@pytest.mark.parametrize(
    "path",
    [
        "/workflows/nowhere/",
        "/workflows/nowhere/runs/?run_id=r",
        HOME + "?version=2",
        HOME + "?version=" + "9" * 15,
        HOME + "?version=²",
        HOME + "roles/nobody/",
        ROLE + "?range=forever",
        HOME + "runs/?before=-1",
        RUN + "&show=secrets",
    ],
)
def test_an_address_that_leads_nowhere_is_not_found(run, manager, path):
    assert browser_of(manager).get(path).status_code == 404


def test_text_from_a_spec_or_an_agent_stays_text(secretary, manager):
    tag = "<img src=x>"
    spec = OFFICE.replace("Keeps the record of meetings.", f"{tag}\n    name: {tag}")
    apply(spec.replace("tool_id: Bash", f"tool_id: '{tag}'").replace("[room]", f"['{tag}']"))
    ok(secretary.post("/steps", {"step": tag, "run_id": tag}))
    ok(secretary.post("/metrics", {"metric": "meetings", "labels": {tag: tag}}), 201)
    for path in (HOME, ROLE, HOME + "runs/", f"{HOME}runs/?run_id={tag}"):
        page = html(manager, path)
        assert (tag in page, "&lt;img src=x&gt;" in page) == (False, True)


def test_a_double_click_fires_once_and_only_for_those_who_may(chair, admin):
    path, client = ROLE + "behaviors/recap/", browser_of(chair)
    assert client.get(path).status_code == 405
    assert browser_of(admin).post(path).status_code == 403
    assert "Run now" not in html(admin, ROLE)
    assert [client.post(path, {"press": key}).status_code for key in "aab"] == [302] * 3
    assert delivered() == ["recap"] * 2


def test_the_pages_of_a_long_run_hold_every_record_once(
    run, manager, django_assert_max_num_queries
):
    columns = ", ".join(f'"{name}"' for name in db.attnames(Entry) if name != "id")
    db.query(
        f"""INSERT INTO roles_app_entry (id, {columns}) SELECT gen_random_uuid(), {columns}
        FROM roles_app_entry, generate_series(1, 10000) WHERE subject = 'wiki-delete'"""
    )
    expected = sorted(
        str(id)
        for model in (Entry, Handoff)
        for id in model.objects.filter(run_id="r").values_list("id", flat=True)
    )
    client = browser_of(manager)
    for number in (1, 2, 57, 101):
        with django_assert_max_num_queries(25):
            page = client.get(f"{RUN}&page={number}").text
        assert re.findall(r'id="record-(.*?)"', page) == expected[number * 100 - 100 : number * 100]
    assert len(re.findall('id="record-', client.get(RUN + "&show=handoffs").text)) == 3
    assert rows(html(manager, HOME + "runs/"))[-1].split()[-3] == "500+"


def test_the_list_of_runs_reaches_a_reviewers_own_behind_many_others(
    secretary, chair, manager, monkeypatch
):
    monkeypatch.setattr(runs, "MOST_SEARCHED", 3)
    monkeypatch.setattr(runs, "RUNS_A_PAGE", 2)
    for number in range(10):
        path, body = ("/handoffs", MINUTES) if number in (0, 7, 8, 9) else ("/runs", {})
        ok(secretary.post(path, {"run_id": str(number), **body}), 201)
    for user, expected in ((chair, "9870"), (manager, "9876543210")):
        found, query = [], [""]
        while query:
            page = html(user, f"{HOME}runs/{query[0]}")
            found += re.findall(r"\?run_id=(\d)", page)
            query = re.findall(r'href="(\?before=\d+)', page)
        assert "".join(found) == expected


def test_a_spec_of_200_roles_is_shown_whole_over_several_pages(manager):
    apply(sprawl(200))
    pages = int(re.search(r"Page 1 of (\d+)", html(manager, "/workflows/sprawl/"))[1])
    page = "".join(html(manager, f"/workflows/sprawl/?part-page={n}") for n in range(1, pages + 1))
    assert len(re.findall(r"May not open drawer \d+", page)) == 200
    assert page.count('class="box as-gate"') == 200
