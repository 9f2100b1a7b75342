import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import pytest
from django.db import connection

from handoffs.account_actions import people
from handoffs.account_actions.tokens import add_token
from handoffs.accounts import queries
from handoffs.accounts.keys import authenticate
from handoffs.accounts.models import Team, User
from handoffs.actions.claims import claim_handoff
from handoffs.domain.errors import Conflict, Forbidden, Refusal
from handoffs.models import Handoff
from tests.admin.helpers import events, log_in, signed_in_as, with_password
from tests.cast import caller, key_of, make_user, opened
from tests.harness import browser_of


def test_deactivation_ends_sessions_and_tokens_for_good(clerk, office, client):
    session, token = browser_of(with_password(clerk)), key_of(clerk)
    idle = browser_of(clerk)
    office.post(f"/admin/people/{clerk.id}/", {"do": "deactivate"})
    assert (signed_in_as(session), authenticate(token)) == (None, None)
    assert "deactivated" in log_in(client, clerk.email).text

    office.post(f"/admin/people/{clerk.id}/", {"do": "reactivate"})
    assert (signed_in_as(idle), authenticate(token)) == (None, None)
    assert log_in(client, clerk.email).status_code == 302
    assert events("user.deactivated")[0].actor == "admin@example.org"


@pytest.mark.parametrize(
    ("path", "form", "holder"),
    [
        ("people/{id}", {"do": "deactivate"}, None),
        ("people/{id}", {"do": "rights", "initial-teams": ["finance"]}, None),
        ("teams/finance", {"do": "leave", "email": "clerk@example.org"}, None),
        ("teams/controllers", {"do": "join", "email": "clerk@example.org"}, "clerk@example.org"),
    ],
)
def test_a_claim_is_freed_once_its_holder_cannot_decide(
    transactional_db, agent, clerk, office, path, form, holder
):
    claim_handoff(opened(agent).id, actor=caller(clerk))
    assert office.post(f"/admin/{path.format(id=clerk.id)}/", form).status_code == 302
    assert Handoff.objects.get().claimed_by == holder


def test_an_old_tab_undoes_nobodys_change(clerk, office):
    was_shown = {"initial-teams": ["finance"], "initial-is_manager": "False"}
    people.change_rights(clerk.email, join=["managers"], leave=["finance"], actor="test")
    form = {"do": "rights", "teams": ["finance", "controllers"], **was_shown}
    office.post(f"/admin/people/{clerk.id}/", form)
    assert caller(clerk).teams == {"controllers", "managers"}
    assert events("user.rights_changed")[-1].data == {"joined": ["controllers"]}


@pytest.mark.parametrize(
    "form", [{"do": "deactivate"}, {"do": "rights", "initial-is_admin": "True"}]
)
def test_the_last_administrator_cannot_be_removed(admin, office, form):
    make_user("former@example.org", is_admin=True, is_active=False)
    assert "is the only administrator" in office.post(f"/admin/people/{admin.id}/", form).text
    make_user("second@example.org", is_admin=True)
    office.post(f"/admin/people/{admin.id}/", form)
    assert [user.email for user in queries.administrators()] == ["second@example.org"]


def test_two_administrators_cannot_remove_each_other(transactional_db, admin, monkeypatch):
    second, both_have_looked = make_user("second@example.org", is_admin=True), Barrier(2)
    look = queries.is_last_administrator

    def look_and_wait(user):
        found = look(user)
        with suppress(RuntimeError):  # the lock keeps the other one from arriving
            both_have_looked.wait(timeout=0.5)
        return found

    def remove(pair):
        with suppress(Conflict, Forbidden):
            people.deactivate_person(pair[0].email, actor=pair[1])
        connection.close()

    monkeypatch.setattr(queries, "is_last_administrator", look_and_wait)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(remove, [(admin, caller(second)), (second, caller(admin))]))
    assert queries.administrators().count() == 1


def test_no_run_of_changes_leaves_no_administrator_or_lets_another_make_one(admin, refunds):
    rng = random.Random(7)
    users = [admin, *(make_user(f"p{number}@example.org", "finance") for number in range(3))]
    actors, made = {user.email: caller(user) for user in users}, 0  # as they were at the start
    for _ in range(200):
        actor, target = rng.choice(list(actors.values())), rng.choice(users).email
        allowed = queries.administrators().filter(email=actor.email).exists()
        action, options = rng.choice(
            [
                (people.deactivate_person, {}),
                (people.reactivate_person, {}),
                (people.change_rights, {"is_admin": rng.random() < 0.5}),
                (people.change_rights, {"join": ["managers", "controllers"]}),
            ]
        )
        with suppress(Refusal):
            action(target, actor=actor, **options)
            assert allowed
            made += 1
        assert queries.administrators().exists()
    assert made > 30
    assert not Team.objects.filter(slug="managers").exists()


def test_an_administrator_can_revoke_but_not_make_anothers_token(admin, clerk, office):
    with pytest.raises(Forbidden):
        add_token(clerk.email, actor=caller(admin))
    token = key_of(clerk)
    office.post(f"/admin/people/{clerk.id}/tokens/{clerk.tokens.get().id}/revoke/")
    assert authenticate(token) is None


def test_a_refused_invitation_keeps_what_was_typed(clerk, office):
    response = office.post("/admin/people/new/", {"email": "CLERK@example.org", "name": "<b>Typed"})
    assert response.status_code == 422
    assert "has an account already" in response.text
    assert 'value="&lt;b&gt;Typed"' in response.text
    assert User.objects.count() == 2


def test_teams_are_added_and_renamed_but_never_doubled(refunds, office):
    assert (
        office.post("/admin/teams/", {"slug": "légal", "name": "Legal"}, follow=True).status_code
        == 200
    )
    for slug in ("Finance", "MANAGERS", "two words", "a/b", ".."):
        assert office.post("/admin/teams/", {"slug": slug, "name": "Twin"}).status_code == 422
    office.post("/admin/teams/légal/", {"do": "rename", "name": "Counsel"})
    assert Team.objects.get(slug="légal").name == "Counsel"
    assert office.post("/admin/teams/managers/", {"do": "rename", "name": "X"}).status_code == 404
    assert [len(events(f"team.{verb}")) for verb in ("added", "renamed")] == [1, 1]
