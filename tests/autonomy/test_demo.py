from roles_app.site.demo import seats, workspace
from tests.harness import browser_of


def test_the_demos_history_earns_a_proposal(transactional_db, manager):
    key = workspace.add_workflow(workspace.BAGGAGE)
    workspace.add_people()
    seats.add_seat_changes(workspace.agent_of(key))
    page = browser_of(manager).get("/autonomy/").text
    assert "About 52 of 160 decisions" in page
    assert "was rejected. Its chance of getting through: 90%" in page
