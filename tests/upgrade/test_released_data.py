"""What a release stored opens whole with today's code, and its open work can be finished.

make_fixture.py made the data. These tests use only the command and HTTP, as an operator would.
"""

import json
import subprocess
import zipfile

import httpx2
import pytest
import standardwebhooks
from django.db import connection

from tests.admin.helpers import totp
from tests.harness import eventually
from tests.upgrade.support import ATTACHMENT, HERE, RELEASES, differences, ok, submit

KEY_FILES = {
    "HANDRAIL_SECRET_KEY": "secret.key",
    "HANDRAIL_AUDIT_KEY": "audit.key",
    "HANDRAIL_ENCRYPTION_KEY": "encryption.key",
}
VERSIONS = [("careless", 1), ("shop", 1), ("shop", 2), ("studio", 1)]
# Accepted and not resumed. A restore makes them pending again.
UNUSED = ("unresumed", "approved call handoff", "payout")


@pytest.mark.parametrize("release", RELEASES)
def test_a_release_is_upgraded_in_place(release, empty_database, installation, proxy):
    site = Site(release, installation)
    site.put_in_place(empty_database)
    assert "Upgraded version 2 of shop" in installation.run("migrate").stdout
    site.serve()
    site.check_records()
    site.check_sign_in_and_pages()
    site.check_queued_webhooks(proxy, ["escalated", *UNUSED])
    site.finish_handoffs()
    site.finish_checks(confirmed="allow")
    site.check_limits(room=[["allow", "deny"]])
    site.finish_careless_work()
    site.check_audit_log()
    assert "unchanged, at version 1" in installation.run("apply", HERE / "specs/studio.yaml").stdout


@pytest.mark.parametrize("release", RELEASES)
def test_the_backup_of_a_release_is_restored(release, installation, proxy):
    site = Site(release, installation)
    restored = installation.run("restore", site.folder / "backup.zip").stdout
    assert f"need confirming again: {len(UNUSED)}" in restored
    site.serve()
    site.check_records(restored=True)
    site.check_sign_in_and_pages()
    installation.run("restore", "--release")
    site.check_queued_webhooks(proxy, ["escalated"])
    for name in UNUSED:
        assert site.post("support", f"/handoffs/{{{name}}}/resume").status_code == 202
    site.vote("clerk", "unresumed", outcome="voucher", edits={"amount": 45})
    site.vote("clerk", "approved call handoff", edits={"amount": 600})
    site.vote("clerk", "payout")
    site.finish_handoffs()
    site.finish_checks(confirmed="deny")  # the call may have run since the backup was made
    # More may have been used since the backup was made, so a restore need leave no room.
    site.check_limits(room=[["allow", "deny"], ["deny", "deny"]])
    site.finish_careless_work()
    site.check_audit_log()


class Site:
    """In a path, `{name}` stands for the id of the work that make_fixture.py gave that name."""

    def __init__(self, release, installation):
        self.installation, self.folder = installation, HERE / "releases" / release
        self.known = json.loads((self.folder / "known.json").read_text())
        self.ids = self.known["ids"]

    def lines(self, file):
        return [json.loads(line) for line in (self.folder / file).read_text().splitlines()]

    def put_in_place(self, database):
        """The database and the data folder as the release left them, with no restore involved."""
        with zipfile.ZipFile(self.folder / "backup.zip") as backup:
            manifest, dump = json.loads(backup.read("manifest.json")), backup.read("database.sql")
        with connection.cursor() as cursor:
            cursor.execute("SELECT setting || '/psql' FROM pg_config WHERE name = 'BINDIR'")
            psql = [cursor.fetchone()[0], "--no-psqlrc", "--set=ON_ERROR_STOP=1", "-1", database]
        subprocess.run(psql, input=dump, stdout=subprocess.DEVNULL, env={}, check=True)
        files = {file: manifest["keys"][name] for name, file in KEY_FILES.items()}
        self.installation.folder.mkdir(mode=0o700)
        for file, text in (files | {"audit.head": manifest["audit_head"]}).items():
            (self.installation.folder / file).write_text(f"{text}\n")
        self.installation.env["HANDRAIL_DATABASE_URL"] = database

    def serve(self):
        self.server = self.installation.serve()
        keys = self.known["keys"]
        self.callers = {who: self.installation.api(key, self.server) for who, key in keys.items()}

    def get(self, who, path):
        return self.callers[who].get(path.format_map(self.ids))

    def post(self, who, path, body=None, **options):
        return self.callers[who].post(path.format_map(self.ids), body, **options)

    def vote(self, who, name, outcome="approve", **vote):
        path = f"/handoffs/{{{name}}}"
        vote |= {"outcome": outcome, "digest": ok(self.get(who, path))["digest"]}
        return ok(self.post(who, f"{path}/decision", vote))["status"]

    def resume(self, name, who="support"):
        """Its branch and its payload, which only the first caller gets."""
        resume = ok(self.post(who, f"/handoffs/{{{name}}}/resume"))["resume"]
        assert self.post(who, f"/handoffs/{{{name}}}/resume").data["code"] == "already_resumed"
        return resume["branch"], resume["payload"]

    def check_records(self, *, restored=False):
        """Every read answers what the release answered, apart from what time or a restore moves."""
        reopened = ("unresumed", "approved call", "approved-call", "payout", "unlocked")
        changed = []
        for who, path, was in self.lines("answers.jsonl"):
            now = ok(self.get(who, path))
            for name in ("url", "reason"):  # the server's address, and wording for the model
                was.pop(name, None)
            if restored and "/events" not in path and any(name in path for name in reopened):
                was = {k: was[k] for k in ("id", "run_id", "payload", "arguments") if k in was}
            if was.get("status") == "pending" and not was.get("breached_at"):
                was.pop("breached_at", None)
            if restored and was.get("status") == "pending" and "restored_at" in was:
                assert now["restored_at"] != was.pop("restored_at")
            if path.endswith("/events"):
                now["items"] = now["items"][: len(was["items"])]
            changed += differences(was, now, path)
        assert not changed, "\n".join(changed)

        assert self.get("clerk", "/handoffs/{pending}/attachments/{file}").content == ATTACHMENT
        assert ok(self.get("clerk", "/handoffs/{erased}"))["erased"]
        assert self.ids["escalated"] in [
            row["id"] for row in ok(self.get("lead", "/queue"))["items"]
        ]
        assert self.get("lead", "/handoffs/{pending}").status_code == 404
        assert [self.get(who, "/handoffs").status_code for who in ("leaver", "revoked")] == [
            401
        ] * 2

    def check_sign_in_and_pages(self):
        options = {"follow_redirects": True, "trust_env": False, "timeout": 90}
        with httpx2.Client(base_url=self.server.url, **options) as browser:
            login = {"login": "manager@example.org", "password": self.known["password"]}
            asked = submit(browser, "/accounts/login/", **login).url
            assert asked.path == "/accounts/2fa/authenticate/"
            submit(browser, asked, code=totp(self.known["totp_secret"]))
            reads = [path for _, path, _ in self.lines("answers.jsonl")]
            pages = [
                *("/", "/dashboard/", "/admin/", "/workflows/", "/workflows/studio/roles/editor/"),
                *(f"/workflows/{name}/?version={number}" for name, number in VERSIONS),
                *(f"{p}/" for p in reads if p.startswith("/handoffs/") and p.endswith("}")),
            ]
            for path in pages:
                page = browser.get(path.format_map(self.ids))
                assert (page.status_code, "/accounts/" in page.url.path) == (200, False), path
            assert "Asked the warehouse" in browser.get(f"/handoffs/{self.ids['pending']}/").text
            found = browser.get("/", params={"view": "all", "q": "Ünï"}).text
            assert (self.ids["pending"] in found, self.ids["claim"] in found) == (True, False)

    def check_queued_webhooks(self, proxy, names):
        """Those that the release could not deliver arrive, signed with the secret that it gave."""
        verify = standardwebhooks.Webhook(self.known["webhook_secret"]).verify

        def arrived():
            events = [verify(request.body, request.headers) for request in proxy.requests]
            return {event["data"]["id"] for event in events} == {self.ids[name] for name in names}

        eventually(arrived, timeout=90)

    def finish_handoffs(self):
        assert self.post("support", "/handoffs/{resumed}/resume").data["code"] == "already_resumed"
        again = ok(self.post("support", "/handoffs/{resumed}/resume", key="first"))
        assert again["resume"]["payload"] == {"order": "resumed", "amount": 15}
        repeat = {"run_id": "escalated", "kind": "rush-order", "payload": {"order": "A-3"}}
        repeated = ok(self.post("support", "/handoffs", repeat, key="escalated"))
        assert repeated["id"] == self.ids["escalated"]

        assert self.resume("unresumed") == ("issue-voucher", {"order": "A-2", "amount": 45})
        assert self.vote("clerk", "pending", edits={"amount": 400}) == "accepted"
        resume = ok(self.post("support", "/handoffs/{pending}/resume"))["resume"]
        assert (resume["payload"]["amount"], resume["state"]) == (400, {"ticket": 8841})
        twice = {
            "outcome": "approve",
            "digest": self.get("clerk", "/handoffs/{half voted}").data["digest"],
        }
        assert self.post("clerk", "/handoffs/{half voted}/decision", twice).status_code == 409
        assert self.vote("teammate", "half voted") == "accepted"
        assert self.resume("half voted") == ("book-loss", {"amount": 80})
        assert self.vote("lead", "escalated") == "accepted"
        assert self.resume("escalated") == ("ship", {"order": "A-3"})
        assert self.vote("clerk", "under version two") == "accepted"
        assert self.resume("under version two")[0] == "issue-refund"

    def finish_checks(self, *, confirmed):
        used = self.post("support", "/handoffs/{used call handoff}/resume")
        assert used.data["code"] == "already_resumed"
        assert self.resume("approved call handoff")[1] == {"amount": 600, "payee": "B"}
        assert self.vote("clerk", "pending call handoff") == "accepted"
        assert self.resume("pending call handoff")[1] == {"amount": 700, "payee": "B"}

        def pay(run):
            step = {"run_id": run, "step": "pay", "facts": {"amount": 70}}
            return ok(self.post("support", "/steps", step))["verdict"]

        assert self.resume("payout") == ("pay", {"amount": 70})
        assert [pay("owing"), pay("unlocked"), pay("unlocked")] == ["deny", "allow", "deny"]

        assert self.vote("clerk", "pending delegation handoff") == "accepted"
        inbox = ok(self.post("researcher", "/inbox/lease", {"limit": 10}))["items"]
        waiting = ("supervised call", "open delegation", "pending delegation")
        assert {item["ref"] for item in inbox} == {self.ids[name] for name in waiting}
        yes = {"confirmed": True}
        ok(self.post("researcher", "/tool-calls/{supervised call}/confirmation", yes))
        check = ok(self.post("support", "/tool-calls/{supervised call}/resume"))
        assert check["verdict"] == confirmed
        for name in waiting[1:]:
            path, answer = f"/delegations/{{{name}}}", {"answer": name}
            ok(self.post("researcher", f"{path}/deliverable", {"deliverable": answer}))
            assert ok(self.get("support", path))["deliverable"] == answer

    def check_limits(self, *, room):
        """Each of these runs had used one call of two."""
        for who, run, tool in (
            ("support", "limited", "send-coupon"),
            ("bot", "limited-without-an-id", "ping"),
        ):
            call = {"run_id": run, "tool": tool}
            assert [ok(self.post(who, "/tool-calls", call))["verdict"] for _ in range(2)] in room, (
                run
            )

    def finish_careless_work(self):
        """A spec that `check` may now refuse still works, and its outcomes keep their meaning."""
        assert self.vote("clerk", "claim") == "accepted"
        assert self.resume("claim", "bot") == ("settle", {"amount": 900})
        assert self.vote("clerk", "notice", "ok") == "accepted"
        assert self.resume("notice", "bot") == ("publish", {"text": "A"})
        assert self.vote("clerk", "declined notice", "declined", rationale="No") == "rejected"
        assert self.vote("clerk", "permit", "needs-info", rationale="Which?") == "rejected"
        voters = ("clerk", "lead", "manager")
        assert "accepted" in (self.vote(who, "two rules handoff") for who in voters)
        assert self.resume("two rules handoff", "bot")[1] == {"amount": 1_000_000}
        fresh = {"run_id": "new", "kind": "claim", "payload": {"amount": 1}}
        assert ok(self.post("bot", "/handoffs", fresh))["status"] == "pending"

    def check_audit_log(self):
        run = self.installation.run
        assert "is intact" in run("audit", "verify", "--head", self.known["audit_head"]).stdout
        exported = run("audit", "export").stdout
        assert "Forget me" not in exported
        events = {event["id"]: event for event in map(json.loads, exported.splitlines())}
        assert not [*differences({e["id"]: e for e in self.lines("audit.jsonl")}, events)]
        upgrades = [event for event in events.values() if event["type"] == "spec.upgraded"]
        upgraded = sorted((event["subject"], event["data"]["version"]) for event in upgrades)
        assert upgraded == [(f"workflow:{name}", number) for name, number in VERSIONS]
