"""Working hours, the hold after a restore, the audit page, and who may open any of it."""

import re
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from handoffs import clock
from handoffs.actions.audit import record
from handoffs.actions.claims import comment_on_handoff
from handoffs.audit.restoring import mark_restored
from handoffs.models import Event, SiteHours
from handoffs.queries.kinds import site_calendar
from handoffs.queries.site import site_state
from roles_app.pages.admin import history
from tests.admin.helpers import events
from tests.admin.world import addresses, furnish
from tests.cast import REFUNDS, apply, caller, decide, opened
from tests.harness import browser_of

HOURS = {"time_zone": "America/Chicago", "mon": "8:00 – 12:00, 13:00-17:00", "tue": "08:00-12:00"}
ON_SITE_HOURS = REFUNDS.replace("within: 60 min", "within: 60 min\n    calendar: site")


def test_working_hours_and_holidays_set_the_deadlines_of_new_handoffs(agent, office):
    apply(ON_SITE_HOURS)
    days_off = {"country": "US", "subdivision": "florida", "dates": "2027-01-19\r\n\r\n2027-01-19"}
    assert "Coming up" in office.post("/admin/hours/", HOURS | days_off, follow=True).text
    # Monday the 18th is a public holiday and Tuesday a day off, so the hour starts a week later.
    with clock.pretend(datetime(2027, 1, 15, 12, tzinfo=UTC)):
        assert opened(agent).due_at == datetime(2027, 1, 25, 15, tzinfo=UTC)
    assert site_calendar().subdivision == "FL"
    assert "mon 08:00-12:00, 13:00-17:00; tue 08:00-12:00" in office.get("/admin/audit/").text

    saved, form = site_calendar(), office.get("/admin/hours/").context["form"]
    office.post("/admin/hours/", {field.name: field.value() or "" for field in form})
    assert (SiteHours.objects.count(), site_calendar()) == (2, saved)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mon": "9 to 5"}, "Monday: &#x27;9 to 5&#x27; is not a period"),
        ({"mon": "9:00-5:00"}, "write 09:00-17:00"),
        ({"mon": "00:00-23:59"}, "Write 00:00-24:00"),
        ({"mon": "", "tue": ""}, "There are no working hours"),
        ({"mon": "09:00-09:01", "tue": ""}, "would never be due"),
        ({"time_zone": "../etc"}, "Time zone: Select a valid choice"),
        ({"dates": "2027-02-30"}, "is not a date"),
        ({"country": "US", "subdivision": "Bavaria"}, "no region called Bavaria"),
        ({"subdivision": "FL"}, "Choose its country first"),
    ],
)
def test_bad_hours_name_the_field_and_change_nothing(office, change, cause):
    apply(ON_SITE_HOURS)
    response = office.post("/admin/hours/", HOURS | change)
    assert response.status_code == 422
    assert cause in response.text
    assert not SiteHours.objects.exists()


def test_an_administrator_releases_the_hold_after_a_restore(admin):
    before = browser_of(admin)
    mark_restored(actor="test")
    assert before.get("/admin/").status_code == 302
    office = browser_of(admin)
    assert "Release the hold" in office.get("/admin/").text
    assert (
        "Release the hold"
        not in office.post("/admin/release/", {"reset_limits": "on"}, follow=True).text
    )
    assert site_state().held_since is None
    assert events("site.limits_reset")[0].actor == admin.email
    assert events("site.released")[0].actor == admin.email
    assert office.post("/admin/release/").status_code == 409


def walk(office, **filters):
    """The ids of all that the audit page finds, page after page."""
    found, ids = office.get("/admin/audit/", filters).context["found"], []
    while ids.extend(line.id for line in found.lines) or found.before:
        found = office.get("/admin/audit/", filters | {"before": found.before}).context["found"]
    return ids


def test_the_audit_page_finds_every_match_once(office, monkeypatch):
    monkeypatch.setattr(history, "PAGE", 4)
    monkeypatch.setattr(history, "WINDOW", 9)
    for n in range(40):
        with clock.pretend(datetime(2026, 3, 1 + n // 10, 12, tzinfo=UTC)):
            subject = ["user:a@example.org", "team:b", "run:c"][n % 3]
            record(
                f"thing.{'rare' if n % 17 == 0 else 'usual'}", actor=f"p{n % 2}", subject=subject
            )
    rows = list(Event.objects.order_by("-id"))

    def ids(test):
        return [row.id for row in rows if test(row)]

    assert walk(office) == ids(lambda row: row.subject != "run:c")
    assert walk(office, everything=1) == ids(lambda row: True)
    assert walk(office, everything=1, type="Thing rare") == ids(lambda row: "rare" in row.type)
    assert walk(office, about="A@example.org", actor="P1") == ids(
        lambda row: row.subject.startswith("user") and row.actor == "p1"
    )
    assert walk(office, everything=1, start="2026-03-02", end="2026-03-03") == ids(
        lambda row: row.at.day in (2, 3)
    )


def test_the_audit_page_reads_changes_through_their_own_index(office):
    with CaptureQueriesContext(connection) as captured:
        office.get("/admin/audit/")
    (sql,) = [query["sql"] for query in captured if "LIMIT 51" in query["sql"]]
    with connection.cursor() as cursor:
        cursor.execute(f"EXPLAIN {sql}")
        assert "event_administrative" in str(cursor.fetchall())


def test_the_audit_page_shows_nothing_written_about_a_handoff(agent, clerk, office):
    handoff = opened(agent)
    comment_on_handoff(handoff.id, actor=caller(clerk), text="The customer is a minor")
    page = office.get("/admin/audit/", {"about": str(handoff.id)}).text
    assert "Handoff commented" in page
    assert "minor" not in page


def test_only_administrators_open_or_post_to_any_of_it(agent, clerk, manager, admin, client):
    everywhere = addresses(furnish(agent, clerk))
    visitors = {client: 302, browser_of(clerk): 403, browser_of(manager): 403}
    before = Event.objects.count()
    for address in everywhere:
        for visitor, status in visitors.items():
            answers = visitor.get(address), visitor.post(address, {"do": "deactivate"})
            assert {answer.status_code for answer in answers} == {status}, address

    office = browser_of(admin)
    for address in everywhere:
        for do in ("deactivate", "link", "rotate", "join"):
            assert office.get(address, {"do": do}).status_code in (200, 302, 405), address
    assert Event.objects.count() == before


@pytest.mark.parametrize("junk", ["", "9" * 30, "²", "\u202e<'\"%\\", "0001-01-01", "x" * 3000])
def test_junk_in_any_field_is_never_a_server_error(agent, clerk, office, junk):
    names = (
        "q page workflow from before undelivered actor type about start end everything email name "
        "teams team slug roles webhook overlap_hours text source against group time_zone country "
        "subdivision dates mon label days"
    )
    form = dict.fromkeys(names.split(), junk)
    presses = {"people": ["rights"], "teams": ["join", "rename"], "webhooks": ["move"]}
    presses |= {"agents": ["roles", "rotate", "endpoint"], "": ["join"]}
    for address in [*addresses(furnish(agent, clerk)), "/me/", "/me/tokens/"]:
        assert office.get(address, form).status_code < 500
        for do in presses.get(address.split("/")[2], [""]):
            assert office.post(address, form | {"do": do}).status_code < 500


@pytest.mark.parametrize("past_first_run", [False, True])
def test_many_empty_teams_do_not_bury_the_overview(agent, clerk, office, past_first_run):
    kinds = "".join(
        f"\n      - {{handoff_id: k{n}, payload_to_human: [x], resume_branch: b,"
        f" sla_ref: District {n} - 1 h}}"
        for n in range(30)
    )
    apply(f"workflow: districts\nagent_roles:\n  - role_id: r\n    hitl_handoffs:{kinds}")
    if past_first_run:
        decide(clerk, opened(agent))
    text = office.get("/admin/").text
    assert len(set(re.findall(r"District \d+", text))) <= 3
    assert re.search(r"\d\d (more with|teams have) nobody in them", text)
