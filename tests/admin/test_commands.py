import base64

import pytest

from handoffs.accounts.keys import authenticate
from handoffs.accounts.models import User
from handoffs.models import Endpoint
from tests.harness import handrail


def test_the_add_commands_print_only_what_a_script_needs(transactional_db, refunds, client):
    link = handrail("user", "add", " Clerk@Example.org", "--team", "Finance", "--manager").stdout
    assert client.get(link.strip()).status_code == 200

    token = handrail("token", "add", "CLERK@example.org").stdout
    person = authenticate(token.removesuffix("\n"))
    assert (person.email, person.teams) == ("clerk@example.org", {"finance", "managers"})

    hook = "http://127.0.0.1:9/hook"
    added = handrail("agent", "add", "bot", "--workflow", "refunds", "--webhook", hook)
    key, secret = added.stdout.splitlines()
    assert authenticate(key).roles == ("support-agent",)
    assert len(base64.b64decode(secret.removeprefix("whsec_"), validate=True)) == 32
    assert Endpoint.objects.values_list("url", "secret").get() == (hook, secret)


@pytest.mark.parametrize("path", ["signup/", "email/", "3rdparty/signup/"])
def test_nobody_can_sign_up(db, client, path):
    form = {"email": "stranger@example.org", "password1": "a long enough phrase"}
    assert client.post(f"/accounts/{path}", form).status_code == 404
    assert not User.objects.exists()


def test_the_sign_in_page_opens(db, client):
    assert client.get("/accounts/login/").status_code == 200
