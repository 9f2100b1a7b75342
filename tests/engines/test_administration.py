"""Callback prefixes and deploy tokens, by command and in the browser."""

from handoffs.accounts.deploy_tokens import deployer_of
from handoffs.encryption import decrypt
from handoffs.models import Endpoint
from tests.harness import assert_accessible, assert_fits, handrail, sign_in

PREFIX = "http://127.0.0.1:9/webhook-waiting/"


def prefixes():
    return [(decrypt(e.url), decrypt(e.secret)) for e in Endpoint.objects.filter(is_prefix=True)]


def test_the_commands_give_change_and_remove_a_prefix(transactional_db, refunds):
    options = ["--workflow", "refunds", "--webhook", PREFIX, "--callback-prefix", PREFIX]
    _, secret = handrail("agent", "add", "bot", *options).stdout.split()
    assert prefixes() == [(PREFIX, secret)]
    assert handrail("agent", "callback-prefix", "bot", f"{PREFIX}new").stdout == ""
    assert prefixes() == [(f"{PREFIX}new", secret)]
    handrail("agent", "callback-prefix", "bot", "--remove")
    assert (prefixes(), decrypt(Endpoint.objects.get().secret)) == ([], secret)


def test_an_administrator_manages_a_prefix_on_the_agents_page(page, admin, agent):
    def save(url, button):
        page.get_by_label("Callback prefix").fill(url)
        page.get_by_role("button", name=button).click()

    sign_in(page, admin)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"/admin/agents/{agent.id}/")
    save(f"{PREFIX}*", "Allow callbacks")
    page.get_by_text("A prefix ends with its path").first.wait_for()
    save(PREFIX, "Allow callbacks")
    secret = page.inner_text("#webhook-secret")
    assert prefixes() == [(PREFIX, secret)]
    assert_accessible(page)
    save(f"{PREFIX}new", "Change prefix")
    page.get_by_text("The callback prefix is saved.").wait_for()
    assert prefixes() == [(f"{PREFIX}new", secret)]
    page.get_by_role("button", name="Remove prefix").click()
    page.get_by_text("The callback prefix is removed.").wait_for()
    assert prefixes() == []


def test_an_administrator_makes_lists_and_revokes_a_deploy_token(page, admin, refunds):
    sign_in(page, admin)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/admin/deploy-tokens/")
    page.get_by_label("What it is for").fill("CI")
    for workflow, answer in (("No such id!", "Give the workflow's id"), ("refunds", "Copy it now")):
        page.get_by_label("Workflow").fill(workflow)
        page.get_by_role("button", name="Make token").click()
        page.get_by_text(answer).first.wait_for()
    token = page.inner_text("#token")
    assert deployer_of(token).workflow == "refunds"
    assert_accessible(page)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/admin/deploy-tokens/")
    assert_fits(page)
    assert token[-4:] in page.inner_text("table")
    assert token not in page.content()
    page.get_by_role("button", name="Revoke").click()
    page.get_by_text("The deploy token is revoked.").wait_for()
    assert deployer_of(token) is None
