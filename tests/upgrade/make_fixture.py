"""Has a release, taken from git history, make the data that test_released_data.py opens.

    ./run test tests/upgrade/make_fixture.py

It writes releases/VERSION/ for each release that has no folder yet: the release's own backup, and
what its API and its audit export answered just before. The keys in them guard nothing else.
"""

import json
import re

import httpx2
import psycopg
import pytest

from tests.admin.helpers import PASSWORD, new_password, shown, totp
from tests.delivery.receivers import reply
from tests.harness import eventually
from tests.upgrade.support import ATTACHMENT, HERE, RELEASES, check_out, ok, submit

PEOPLE = {
    "clerk": ["--team", "finance"],
    "teammate": ["--team", "finance"],
    "lead": ["--team", "leads", "--team", "board"],
    "manager": ["--manager", "--admin", "--team", "board"],
    "leaver": ["--team", "finance"],
}
AGENTS = {
    "support": ["--workflow", "shop", "--role", "support", "--webhook", "http://agent.test/hook"],
    "researcher": ["--workflow", "shop", "--role", "researcher"],
    "bot": ["--workflow", "careless"],
    "revoked": ["--workflow", "careless"],
}
APPROVE = {"outcome": "approve"}
# A release gives these a limited life, and the fixture must still be open work in ten years.
POSTPONED = ("accounts_key", "roles_app_delegation", "roles_app_entry")


@pytest.mark.parametrize("release", RELEASES)
def test_make_the_fixture(release, empty_database, installation, proxy):
    folder = HERE / "releases" / release
    assert not folder.exists(), f"{folder} is what users have stored. Remove it to make it again."
    code = check_out(release, installation.scratch / "release")
    installation.env |= {"PYTHONPATH": str(code), "HANDRAIL_DATABASE_URL": empty_database}
    server = installation.serve()
    secrets = enrol(installation, server)
    work = Work({name: installation.api(key, server) for name, key in secrets["keys"].items()})

    work.finished()
    eventually(lambda: len(proxy.requests) == 5)
    installation.run("erase", work.ids["erased"], "--reason", "On request", "--yes")
    proxy.answer = reply(500)
    work.open_handoffs()
    work.open_checks()
    # So all of that work is under a version that is no longer the current one.
    second = installation.scratch / "shop.yaml"
    second.write_text(f"{(HERE / 'specs/shop.yaml').read_text()}description: Version two.\n")
    installation.run("apply", second)
    work.open("under version two", "refund", {"order": "A-9", "amount": 9})
    eventually(lambda: work.get("support", "/handoffs/{escalated}")["escalation_level"])
    eventually(lambda: len({request.headers["webhook-id"] for request in proxy.requests}) == 9)

    with psycopg.connect(empty_database) as database:
        for table in POSTPONED:
            database.execute(f"UPDATE {table} SET expires_at = expires_at + interval '100 years'")
    answers = [[who, path, work.get(who, path)] for who, path in work.reads()]
    server.stop()
    events = installation.run("audit", "export").stdout.splitlines()
    head = re.search(r"Head: (\S+)", installation.run("audit", "verify").stdout)[1]
    folder.mkdir(parents=True)
    installation.run("backup", folder / "backup.zip")
    (folder / "backup.zip").chmod(0o644)
    (folder / "audit.jsonl").write_text("".join(f"{line}\n" for line in events))
    (folder / "answers.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in answers))
    known = {**secrets, "ids": work.ids, "audit_head": head}
    (folder / "known.json").write_text(f"{json.dumps(known, indent=1)}\n")


def enrol(installation, server):
    def run(*arguments):
        return installation.run(*arguments).stdout.split()

    for name in ("shop", "careless", "studio"):
        run("apply", HERE / "specs" / f"{name}.yaml")
    links = {name: run("user", "add", f"{name}@example.org", *PEOPLE[name])[0] for name in PEOPLE}
    printed = {name: run("token", "add", f"{name}@example.org") for name in PEOPLE}
    printed |= {name: run("agent", "add", name, *AGENTS[name]) for name in AGENTS}
    run("user", "deactivate", "leaver@example.org")
    run("agent", "revoke", "revoked")
    with httpx2.Client(base_url=server.url, follow_redirects=True, trust_env=False) as browser:
        submit(browser, links["manager"], **new_password(PASSWORD))
        page = browser.get("/accounts/2fa/totp/activate/")
        secret, token = shown(page, "totp-key"), browser.cookies["csrftoken"]
        done = browser.post(page.url, data={"csrfmiddlewaretoken": token, "code": totp(secret)})
        assert done.url != page.url
    return {
        "keys": {name: words[0] for name, words in printed.items()},
        "webhook_secret": printed["support"][1],
        "password": PASSWORD,
        "totp_secret": secret,
    }


class Work:
    """Each piece of work is a run of its own. In a path, `{name}` stands for that piece's id."""

    def __init__(self, callers):
        self.callers, self.ids, self.records, self.runs = callers, {}, [], {}

    def get(self, who, path):
        return ok(self.callers[who].get(path.format_map(self.ids)))

    def post(self, who, path, body=None, **options):
        return ok(self.callers[who].post(path.format_map(self.ids), body, **options))

    def start(self, name, path, *, who="support", run=None, **body):
        run = (run or name).replace(" ", "-")
        made = self.post(who, path, {"run_id": run, **body}, key=name)
        self.ids[name], self.runs[run] = made["id"], who
        if path != "/steps":
            self.records.append((who, f"{path}/{{{name}}}"))
        if made.get("handoff"):
            self.ids[f"{name} handoff"] = made["handoff"]
            self.records.append((who, f"/handoffs/{{{name} handoff}}"))

    def open(self, name, kind, payload, **body):
        self.start(name, "/handoffs", kind=kind, payload=payload, **body)

    def vote(self, who, name, **vote):
        self.post(who, f"/handoffs/{{{name}}}/decision", APPROVE | vote)

    def reads(self):
        yield from self.records
        yield from (("manager", f"{p}/events") for _, p in self.records if "/handoffs" in p)
        yield from ((who, f"/runs/{run}") for run, who in self.runs.items())

    def finished(self):
        for name in ("resumed", "rejected", "cancelled"):
            self.open(name, "refund", {"order": name, "amount": 20})
        self.vote("clerk", "resumed", edits={"amount": 15})
        self.post("support", "/handoffs/{resumed}/resume", key="first")
        self.post("support", "/handoffs/{resumed}/result", {"ok": True, "detail": "Paid"})
        self.vote("clerk", "rejected", outcome="reject", rationale="Too late")
        self.post("support", "/handoffs/{cancelled}/cancel", {"reason": "Withdrawn"})
        self.open("erased", "refund", {"order": "Forget me", "amount": 1})
        self.vote("clerk", "erased", outcome="reject", rationale="Forget me")
        self.start("used call", "/tool-calls", tool="wire", arguments={"amount": 5, "payee": "A"})
        self.vote("clerk", "used call handoff")
        self.post("support", "/handoffs/{used call handoff}/resume")
        self.start("denied call", "/tool-calls", tool="delete-order")
        self.start("delivered", "/delegations", to="researcher", brief={"question": "Who?"})
        answer = {"deliverable": {"answer": "Nobody"}, "tokens": 7}
        self.post("researcher", "/delegations/{delivered}/deliverable", answer)

    def open_handoffs(self):
        files = {"file": ("receipt.pdf", ATTACHMENT)}
        self.ids["file"] = self.post("support", "/attachments", files=files)["id"]
        self.open(
            "pending",
            "refund",
            {"order": "Ünï 注文", "amount": 420.55, "note": {"z": [1, None], "a": 10**20}},
            attachments=[self.ids["file"]],
            state={"ticket": 8841},
            priority="high",
            context={"history": ["late twice"]},
            recommendation={"outcome": "approve", "confidence_band": "medium"},
            sources=[{"name": "orders", "confidence_band": "high"}],
        )
        self.post("clerk", "/handoffs/{pending}/comments", {"text": "Asked the warehouse"})
        self.open("half voted", "write-off", {"amount": 90})
        self.vote("clerk", "half voted", edits={"amount": 80}, answers={"ledger": "goodwill"})
        self.open("unresumed", "refund", {"order": "A-2", "amount": 50})
        self.vote("clerk", "unresumed", outcome="voucher", edits={"amount": 45})
        self.open("escalated", "rush-order", {"order": "A-3"})
        self.open("claim", "claim", {"amount": 900}, who="bot")
        self.open("permit", "permit", {"applicant": "A"}, who="bot")
        self.open("notice", "notice", {"text": "A"}, who="bot")
        self.open("declined notice", "notice", {"text": "B"}, who="bot")

    def open_checks(self):
        wire = {"tool": "wire", "arguments": {"amount": 700, "payee": "B"}}
        self.start("pending call", "/tool-calls", **wire)
        self.start("approved call", "/tool-calls", **wire)
        self.vote("clerk", "approved call handoff", edits={"amount": 600})
        self.start("supervised call", "/tool-calls", tool="waive-fee")
        self.start("limited", "/tool-calls", tool="send-coupon")
        self.start("limited without an id", "/tool-calls", who="bot", tool="ping")
        big = {"tool": "pay-wire", "arguments": {"amount": 1_000_000}}
        self.start("two rules", "/tool-calls", who="bot", **big)
        for name in ("owing", "unlocked"):
            self.start(name, "/steps", step="assess", facts={"amount": 70})
            self.post("support", f"/steps/{{{name}}}/result", {"facts": {"amount": 70}})
        self.open("payout", "payout", {"amount": 70}, run="unlocked")
        self.vote("clerk", "payout")
        brief = {"to": "researcher", "brief": {"question": "Why?"}}
        self.start("open delegation", "/delegations", task="find", **brief)
        self.start("pending delegation", "/delegations", task="audit May", **brief)
