"""Applying a spec over HTTP."""

import re
from pathlib import Path

import pytest

from handoffs import clock
from handoffs.account_actions.deploy_tokens import add_deploy_token, revoke_deploy_token
from handoffs.accounts.models import DeployToken
from handoffs.models import Event, Handoff, Site, Version
from tests.cast import REFUND, REFUNDS, opened
from tests.harness import handrail

ROOT = Path(__file__).parents[2]
SLOWER = REFUNDS.replace("within: 60 min", "within: 90 min").encode()
RENAMED = REFUNDS.replace("approve-refund", "approve-return").encode()


@pytest.fixture
def build(api, refunds):
    return api(add_deploy_token("refunds", actor="test"))


def test_a_deploy_token_applies_its_workflow_once_and_on_the_record(build):
    first, again = (build.post("/specs", SLOWER) for _ in range(2))
    assert (first.status_code, first.data["version"], again.status_code) == (201, 2, 200)
    assert (bool(first.data["changes"]), again.data["changes"]) == (True, [])
    assert Event.objects.filter(type="spec.applied").last().actor.startswith("deploy token ")


def test_a_dry_run_says_what_would_end_and_changes_nothing(build, agent):
    id, events = opened(agent).id, Event.objects.count()
    answer = build.post("/specs?dry_run=true", RENAMED)
    assert answer.data["handoffs"]["ended"] == {"count": 1, "ids": [str(id)]}
    assert (answer.data["applied"], REFUND["order_id"] in answer.text) == (False, False)
    assert build.post("/specs", RENAMED).data["code"] == "ends_pending"
    assert (Version.objects.count(), Event.objects.count()) == (1, events)

    assert build.post("/specs?end_pending=true", RENAMED).status_code == 201
    assert Handoff.objects.get().status == "cancelled"


@pytest.mark.parametrize(
    ("query", "body", "status", "code"),
    [
        ("?dryrun=true", SLOWER, 422, "invalid"),
        ("?dry_run=true&dry_run=false", SLOWER, 422, "invalid"),
        ("?dry_run=perhaps", SLOWER, 422, "invalid"),
        ("", b"", 422, "bad_spec"),
        ("", b"\xff\x00", 422, "bad_spec"),
        ("", SLOWER.replace(b"workflow: refunds", b"workflow: payroll"), 403, "other_workflow"),
        ("?name=payroll", SLOWER.replace(b"workflow: refunds", b""), 403, "other_workflow"),
    ],
    ids=range(7),
)
def test_a_request_that_is_wrong_changes_nothing(build, query, body, status, code):
    answer = build.post(f"/specs{query}", body)
    assert (answer.status_code, answer.data["code"], Version.objects.count()) == (status, code, 1)


def test_an_administrator_must_name_the_workflow(api, admin, refunds):
    unnamed = SLOWER.replace(b"workflow: refunds", b"")
    assert api(admin).post("/specs", unnamed).status_code == 422
    assert api(admin).post("/specs?name=refunds", unnamed).data["version"] == 2


def test_a_deploy_token_does_nothing_else_and_nothing_once_it_is_in_doubt(build, api, agent):
    id = opened(agent).id
    others = [build.get("/queue"), build.get(f"/handoffs/{id}"), build.post("/tool-calls", {})]
    assert [answer.status_code for answer in others] == [401] * 3

    Site.objects.update_or_create(id=1, defaults={"held_since": clock.now()})
    assert build.post("/specs", SLOWER).data["code"] == "held"
    revoke_deploy_token(DeployToken.objects.get().id, actor="test")
    expired = api(add_deploy_token("refunds", actor="test"))
    DeployToken.objects.filter(revoked_at=None).update(expires_at=clock.now())
    assert [each.post("/specs", SLOWER).status_code for each in (build, expired)] == [401, 401]


def test_the_pages_commands_run_as_written(web, monkeypatch):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs/build/spec-in-git.md").read_text().replace('"$HANDRAIL_URL"', web.url)
    check, token, dry_run, apply = (line.split() for line in re.findall("(?m)^handrail (.*)", page))
    assert "none missed" in handrail(*check).stdout
    env = {"HANDRAIL_TOKEN": handrail(*token).stdout.strip()}
    assert "would be new" in handrail(*dry_run, env=env).stdout
    assert not Version.objects.exists()
    assert "Made a new workflow, airline-desk" in handrail(*apply, env=env).stdout
    assert "must start with https" in handrail(*apply[:-1], "", env=env, check=False).stderr
