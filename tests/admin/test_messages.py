"""What the administrator's pages say after an action is what happens."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from handoffs.account_actions import links, sso
from handoffs.account_actions.agents import deactivate_agent
from handoffs.account_actions.endpoints import add_endpoint
from handoffs.accounts.models import GroupRule
from handoffs.accounts.queries import has_second_factor
from handoffs.audit.restoring import mark_restored
from handoffs.delivery.mail_queue import queue_mail
from handoffs.delivery.models import Attempt, Message
from handoffs.domain.errors import Forbidden
from handoffs.models import Endpoint, Webhook, Workflow
from tests.admin import helpers
from tests.cast import REFUNDS, apply, caller, decide, make_user, opened
from tests.delivery.receivers import closed_port, reply
from tests.delivery.support import tick
from tests.harness import browser_of


def press(office, path, **fields):
    return office.post(path, fields, follow=True).text


def sign_on(*groups):
    return sso.admit(sso.Vouched("issuer", "1", "new@example.org", "", frozenset(groups)))


def remove_rule(office, group, team):
    id = GroupRule.objects.get(group=group, team=team).id
    return press(office, f"/admin/sign-in/rules/{id}/remove/").partition("<h1>")[0]


def test_removing_a_group_rule_says_what_the_next_sign_in_does(office, refunds):
    for rule in ("A finance", "B finance", "A finance-leads", "A controllers"):
        sso.add_group_rule(*rule.split(), actor="test")
    sign_on("A")
    said = remove_rule(office, "A", "finance")
    assert "members lose their place" in said
    assert "locked out" not in said
    assert "members keep their place" in remove_rule(office, "A", "finance-leads")
    assert {team.slug for team in sign_on("A").teams.all()} == {"finance-leads", "controllers"}
    assert "is locked out" in remove_rule(office, "A", "controllers")
    with pytest.raises(Forbidden):
        sign_on("A")


def test_no_page_promises_mail_while_mail_is_failing(office, client, smtp, settings):
    assert "on its way by mail" in press(office, "/admin/people/new/", email="a@example.org")
    with closed_port() as closed:
        settings.EMAIL_PORT = closed.getsockname()[1]
        queue_mail("a@example.org", subject="Hello", text="Hello")
        tick()
    assert "No mail is going out" in office.get("/admin/people/new/").text
    invited = press(office, "/admin/people/new/", email="b@example.org")
    assert "Could not connect to the mail server" in invited
    assert "on its way" not in invited
    assert "is waiting to be sent" in press(office, "/notices/test-mail/")
    reset = press(client, "/accounts/password/reset/", email="a@example.org")
    assert "Mail is not going out" in reset


def test_an_invitation_to_single_sign_on_promises_no_mail(office, smtp, settings):
    settings.OIDC = {"only": True, "name": "Okta"}
    assert "by mail" not in office.get("/admin/people/new/").text
    assert "No mail is sent" in press(office, "/admin/people/new/", email="a@example.org")
    assert not Message.objects.exists()


def test_redelivering_says_how_many_go_and_whether_they_can(office, admin, receive, agent, clerk):
    endpoint, _ = add_endpoint(agent.id, receive(reply(500)).url, actor="test")
    path = f"/admin/webhooks/{endpoint.id}/"
    assert "no failed webhook" in press(office, path, do="redeliver")
    decide(clerk, opened(agent))
    tick()
    assert "1 failed webhook is being sent" in press(office, path, do="redeliver")
    mark_restored(actor="test", backup_made_at=None)
    office = browser_of(admin)  # A restore signs everyone out.
    assert "releases the hold" in press(office, path, do="redeliver")
    deactivate_agent(agent.id, actor="test")
    for address in (path, f"{path}{Webhook.objects.first().id}/"):
        assert "Nothing is sent to a deactivated agent" in press(office, address, do="redeliver")


def test_endpoints_on_one_host_differ_and_one_can_be_deleted(office, receive, agent, clerk):
    receiver = receive(reply(500))
    first, second = (
        add_endpoint(agent.id, f"{receiver.url}/{path}", actor="test")[0]
        for path in ("orders/Xk29fJq7", "refunds?token=Xk29fJq7")
    )
    listed = office.get("/admin/webhooks/").text
    assert "/hook/orders/…<" in listed
    assert "/hook/refunds<" in listed
    assert "Xk29" not in listed
    decide(clerk, opened(agent))
    tick()
    assert "are deleted" in press(office, f"/admin/webhooks/{first.id}/", do="delete")
    assert Endpoint.objects.get() == second == Webhook.objects.get().endpoint
    assert Attempt.objects.get().webhook.endpoint == second
    assert len(helpers.events("endpoint.deleted")) == 1


@pytest.mark.parametrize("button", ["remove-second-factor", "link"])
def test_an_administrator_cannot_go_round_their_own_password_or_second_factor(admin, button):
    office = browser_of(helpers.give_second_factor(helpers.with_password(admin)))
    path = f"/admin/people/{admin.id}/"
    assert f'value="{button}"' not in office.get(path).text
    assert office.post(path, {"do": button}).status_code == 403
    assert has_second_factor(admin)
    assert not admin.links.exists()


def test_a_password_reset_ends_a_lockout(client, clerk, admin):
    helpers.with_password(clerk)
    for _ in range(5):
        helpers.log_in(client, clerk.email, "wrong")
    assert "Too many failed attempts" in helpers.log_in(client, clerk.email).text
    client.post(links.password_link(clerk.email, actor=caller(admin)), helpers.new_password())
    client.logout()
    helpers.log_in(client, clerk.email, helpers.NEW_PASSWORD)
    assert helpers.signed_in_as(client) == clerk.email


def test_the_authenticator_page_keeps_the_key_that_was_scanned(client, clerk):
    helpers.log_in(client, helpers.with_password(clerk).email)
    path = "/accounts/2fa/totp/activate/"
    scanned, again = (helpers.shown(client.get(path), "totp-key") for _ in range(2))
    client.post(path, {"code": helpers.totp(scanned)})
    assert again == scanned
    assert has_second_factor(clerk)


def test_a_file_with_no_workflow_key_changes_the_workflow_being_edited(office):
    text = REFUNDS.replace("workflow: refunds", "")
    editor = office.get("/admin/specs/new/", {"from": apply(text, name="refunds").id})
    file = SimpleUploadedFile("refunds (1).yaml", text.replace("60 min", "45 min").encode())
    review = office.post("/admin/specs/new/", editor.context["form"].initial | {"file": file})
    assert "Version 2 of refunds" in press(office, "/admin/specs/apply/", **review.context["apply"])
    assert Workflow.objects.count() == 1


@pytest.mark.parametrize("typed", ["Magdalena Kowalska", "kowal", "kowalska magda", "mk7"])
def test_the_audit_log_is_filtered_by_part_of_a_name(office, typed):
    user = make_user("mk7@example.org", name="Magdalena Kowalska")
    press(browser_of(user), "/me/sign-out-elsewhere/")
    press(office, "/me/sign-out-elsewhere/")
    for field in ("actor", "about"):
        lines = office.get("/admin/audit/", {field: typed}).context["found"].lines
        assert {(line.actor, line.subject) for line in lines} == {
            (user.email, f"user:{user.email}")
        }
