"""A case file is read long after it was made, by people who were not there."""

import re

from handoffs.domain import jsontext, votes
from handoffs.models import Handoff
from handoffs.wording.times import exact
from tests.cast import ago, apply
from tests.desk.test_case_files import unzipped
from tests.gate.helpers import ok
from tests.waiting.permits import PERMITS, do, row


def case_file(office, id):
    return unzipped(office.manager.get(f"/handoffs/{id}/case-file").content)[0]


def test_it_dates_holds_and_extensions_in_full(office):
    id = office.open()
    ok(do(office.clerk, id, "hold", reason="A survey"))
    ok(do(office.manager, id, "extend", by="1 h", reason="Adjourned"))
    page = case_file(office, id)
    assert not re.search("today|tomorrow", page)
    assert re.search(r"on hold until \w+ \d+ \w+ \d{4}, [\d:]+ UTC", page)


def test_edits_that_a_voter_only_agreed_to_are_not_listed_as_theirs(office):
    id = office.open("tower")
    office.confirm(office.clerk, id, edits={"fee": 600})
    office.confirm(office.engineer, id)
    page = case_file(office, id)
    assert (page.count(">Edits:"), page.count(">All edits so far:")) == (1, 1)


def test_what_was_sent_back_is_not_called_rejected(office):
    id = office.open()
    ok(do(office.clerk, id, "decision", outcome="needs-info", rationale="Which plot?"))
    assert "<strong>Sent back</strong>" in case_file(office, id)


def test_an_earned_acceptance_is_not_called_a_fallback(office):
    apply(PERMITS.replace("handoff_id: tower", "handoff_id: tower\n        shows: [memo]"))
    memo = office.accepted("memo", run_id="plot-7")
    earned = votes.Decision(outcome="approve", decision_origin="earned")
    Handoff.objects.filter(id=memo).update(decision=jsontext.dumps(earned))
    for id in memo, office.open("tower", run_id="plot-7"):
        page = case_file(office, id)
        assert "spot checks" in page
        assert not re.search("fallback|fell back", page)


def test_another_teams_handoff_has_the_time_of_its_ending_beside_its_status(office):
    with ago(hours=1):
        id = office.open(run_id="plot-7")
    ok(office.bot.post(f"/handoffs/{id}/cancel"))
    office.person("outsider", "outsiders")
    other = office.open(run_id="plot-7")
    ok(do(office.manager, other, "reassign", team="outsiders", reason="Theirs"))
    download = office.api(office.users["outsider"]).get("/case-file", run_id="plot-7")
    text = " ".join(re.sub("<[^>]+>", " ", unzipped(download.content)[0]).split())
    assert f"Cancelled {exact(row(id).ended_at)}" in text
    assert f"Asked {exact(row(id).opened_at)}" in text
