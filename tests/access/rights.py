"""Who may read and who may post to each address, and who may come across each planted word."""

import base64
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from urllib.parse import quote

from django.urls import reverse

from handoffs.models import Handoff
from tests.access.world import CALLBACK, CLAIM, ELSEWHERE, RUN
from tests.admin.helpers import PASSWORD, new_password

# `agent` made everything, `twin` holds its role too, `checker` is another role of its workflow,
# and `stranger` works in another. `former` had every right, and kept a session and a token.
# `misplaced` brings a manager's token to the pages, and that manager's session to the API.
AGENT, TWIN, CHECKER, STRANGER = ({name} for name in ("agent", "twin", "checker", "stranger"))
CLERK, OUTSIDER, MANAGER, ADMIN = ({name} for name in ("clerk", "outsider", "manager", "admin"))
NOBODY = set()
ROLE = AGENT | TWIN
WORKFLOW = ROLE | CHECKER
AGENTS = WORKFLOW | STRANGER
TEAM = CLERK | MANAGER
PEOPLE = TEAM | OUTSIDER | ADMIN
UNKNOWN = {"visitor", "former", "misplaced"}
ANYONE = AGENTS | PEOPLE | UNKNOWN

# The gate records what a workflow's own agents try and are refused.
LEDGER = {"handoffs_event", "handoffs_run", "roles_app_entry"}

DEPLOYED = {"workflow": "deployed", "agent_roles": [{"role_id": "reader"}]}

_SOON = datetime.now(UTC) + timedelta(days=7)
WHY = {"reason": "On second thoughts"}

READERS = {
    "canary-title": AGENT | TEAM,
    "canary-payload": AGENT | TEAM,
    "canary-context": AGENT | TEAM,
    "canary-advice": AGENT | TEAM,
    "canary-source": AGENT | TEAM,
    "canary-file": AGENT | TEAM,
    "canary-reason": AGENT | TEAM,
    "canary-edit": AGENT | TEAM,
    "canary-question": AGENT | TEAM,
    "canary-comment": TEAM,
    "canary-state": AGENT,
    "canary-run": WORKFLOW | TEAM,
    "canary-invention": WORKFLOW | TEAM,
    "canary-argument": AGENT | CHECKER | MANAGER,
    "canary-task": WORKFLOW | MANAGER,
    "canary-brief": WORKFLOW | MANAGER,
    "canary-deliverable": WORKFLOW | MANAGER,
    "canary-label": ROLE | MANAGER,
    "canary-spec": ROLE | TEAM | ADMIN,
    "canary-alert": MANAGER | ADMIN,
    "canary-endpoint": ADMIN,
}


class Address(NamedTuple):
    """`body` is one that would work, so that only the caller's rights can be why it is refused."""

    path: str
    get: set = NOBODY
    post: set = NOBODY
    body: dict = {}
    # Who is answered politely, although nothing here is theirs to change.
    idle: set = NOBODY
    # Words that all who may read it are shown.
    also: frozenset = frozenset()
    # Reading it is itself put in the audit log.
    is_recorded: bool = False


def pages(world):
    parts = (_desk, _accounts, _oversight, _workflows, _administration)
    return [address for part in parts for address in part(world)]


def _desk(w):
    one, digest = f"/handoffs/{w.pending}", Handoff.objects.get(id=w.pending).digest
    for view in ("", "mine", "teams", "escalated", "decided"):
        yield Address(f"/?view={view}", PEOPLE)
    yield Address("/?view=all", PEOPLE)
    yield Address("/?view=everything&q=canary", PEOPLE)
    yield Address("/?team=finance&workflow=claims", PEOPLE)
    yield Address(f"/handoffs/live/?shown={w.pending.hex}&since=2000-01-01T00:00:00Z", PEOPLE)
    yield Address("/handoffs/next/", post=CLERK | OUTSIDER | MANAGER, idle=MANAGER | ADMIN)
    ticked = {"outcome": "approve", f"digest:{w.pending}": digest}
    yield Address(f"/handoffs/bulk/?pick={w.pending}", TEAM, CLERK, ticked, idle=MANAGER)
    yield Address(f"{one}/", TEAM, CLERK, {"outcome": "approve", "digest": digest})
    for id in (w.late, w.waiting, w.resumed):
        yield Address(f"/handoffs/{id}/", TEAM)
    yield Address(f"{one}/live/", TEAM)
    yield Address(f"{one}/case-file/", TEAM, is_recorded=True)
    yield Address(f"{one}/skip/", TEAM)
    yield Address(f"/handoffs/{w.held}/skip/", TEAM, CLERK)
    yield Address(f"{one}/claim/", post=CLERK)
    yield Address(f"/handoffs/{w.held}/renew/", post=CLERK, idle=MANAGER)
    yield Address(f"/handoffs/{w.held}/release/", post=CLERK, idle=MANAGER)
    yield Address(f"{one}/comment/", post=TEAM, body={"text": "Seen"})
    yield Address(f"{one}/reassign/", post=TEAM, body={"to": "team:support", "reason": "Theirs"})
    yield Address(f"{one}/ask/", post=CLERK, body={"text": "Why?"})
    yield Address(f"{one}/hold/", post=TEAM, body=WHY)
    yield Address(f"/handoffs/{w.waiting}/end-hold/", post=TEAM)
    yield Address(f"{one}/extend/", post=MANAGER, body=WHY | {"by": "1 h"})
    yield Address(f"/handoffs/{w.accepted}/withdraw/", post=TEAM, body=WHY)
    yield Address(f"/handoffs/{w.resumed}/correct/", post=TEAM, body=WHY)
    yield Address(f"{one}/attachments/{w.file}/", TEAM)
    yield Address(f"{one}/attachments/{w.report}/")


def _accounts(w):
    yield Address("/accounts/login/", ANYONE)
    yield Address("/accounts/logout/", ANYONE, PEOPLE, idle=AGENTS | UNKNOWN)
    yield Address("/accounts/password/reset/", ANYONE)
    yield Address(f"/accounts/link/{w.link}/", ANYONE, ANYONE, new_password())
    yield Address("/accounts/link/guessed/", body=new_password())
    yield Address("/accounts/oidc/sso/login/")
    yield Address("/accounts/oidc/sso/login/callback/")
    yield Address("/accounts/reauthenticate/", PEOPLE)
    yield Address("/accounts/2fa/authenticate/", ANYONE, body={"code": "000000"})
    yield Address("/accounts/2fa/reauthenticate/", PEOPLE)
    yield Address("/accounts/2fa/totp/activate/", PEOPLE)
    # None of these people has a second factor, and that of another is never theirs.
    yield Address("/accounts/2fa/totp/deactivate/")
    yield Address("/accounts/2fa/recovery-codes/")
    yield Address("/accounts/2fa/recovery-codes/generate/", PEOPLE)
    yield Address("/me/", PEOPLE, PEOPLE, {"name": "Renamed"})
    yield Address("/me/security/", PEOPLE)
    yield Address(
        "/me/away/", PEOPLE, PEOPLE, {"person": "clerk@example.org", "until": _SOON.date()}
    )
    yield Address("/me/back/", post=MANAGER, body={"person": "careful@example.org"})
    yield Address("/me/password/", PEOPLE, PEOPLE, new_password(current=PASSWORD))
    yield Address("/me/sign-out-elsewhere/", post=PEOPLE)
    yield Address("/me/tokens/", PEOPLE, PEOPLE, {"label": "Script", "days": 7})
    yield Address(f"/me/tokens/{w.admin_pages['revoke_token'][1]}/revoke/", post=CLERK)


def _oversight(w):
    yield Address("/healthz", ANYONE)
    yield Address("/readyz", ANYONE)
    yield Address("/metrics")
    yield Address("/dashboard/", PEOPLE)
    yield Address("/dashboard/?team=finance", TEAM)
    yield Address("/autonomy/", MANAGER)
    yield Address("/autonomy/grants/", PEOPLE)
    # This workflow has no plan and no grant: tests/autonomy tries those that do.
    yield Address("/autonomy/reset/")
    yield Address("/autonomy/unreviewed/1/")
    yield Address(f"/autonomy/grants/{w.pending}/revoke/")
    yield Address("/dashboard/figures.csv", PEOPLE)
    yield Address("/dashboard/figures.xlsx", PEOPLE)
    yield Address("/dashboard/handoffs.xlsx", PEOPLE)
    for figure in ("opened", "pending", "sla"):
        yield Address(f"/dashboard/handoffs/?figure={figure}&workflow=claims", PEOPLE)
        yield Address(f"/dashboard/handoffs.csv?figure={figure}&workflow=claims", PEOPLE)
    yield Address("/dashboard/handoffs.csv?figure=opened&team=finance", TEAM)
    yield Address(f"/dashboard/alerts/{w.alert}/dismiss/", post=MANAGER)

    setters, team = MANAGER | ADMIN, "/notices/teams/finance/"
    yield Address("/pauses/", setters, setters, {"what": "claims/claims-bot"})
    yield Address(f"/pauses/{w.pause}/lift/", post=setters)
    yield Address(f"/pauses/{w.pause}/cancel-pending/", post=setters)
    yield Address("/notices/", PEOPLE)
    yield Address("/notices/?topic=alert", PEOPLE)
    yield Address("/notices/badge/", PEOPLE)
    yield Address("/notices/read/", post=PEOPLE, body={"number": 1})
    yield Address("/notices/preferences/", PEOPLE, PEOPLE)
    yield Address("/notices/teams/", setters)
    yield Address("/notices/test-mail/")  # there is no mail server
    yield Address(team, setters, setters, {"send_titles": "on"})
    feed = {"do": "feed", "url": "http://127.0.0.1:9/rota.ics"}
    yield Address(f"{team}rota/", setters, ADMIN, feed)
    yield Address(f"{team}slack/", post=setters, body={"do": "on"})
    channel = {"name": "New", "address": "json://127.0.0.1:9/"}
    yield Address(f"{team}channels/", post=ADMIN, body=channel)
    yield Address(f"{team}channels/{w.channel.id}/", post=setters)
    yield Address(f"{team}channels/{w.channel.id}/test/", post=setters)
    yield Address(f"{team}channels/{w.channel.id}/remove/", post=ADMIN)
    yield Address(f"/notices/teams/support/channels/{w.channel.id}/remove/")


def _workflows(w):
    home, readers = "/workflows/claims/", TEAM | ADMIN
    yield Address("/workflows/", PEOPLE)
    yield Address(home, readers)
    yield Address(f"{home}roles/lead/", readers)
    yield Address(f"{home}roles/lead/behaviors/recap/", post=TEAM)
    yield Address(f"{home}runs/", readers)
    yield Address(f"{home}runs/?run_id={quote(RUN)}", TEAM)
    yield Address(f"{home}runs/case-file/?run_id={quote(RUN)}", TEAM, is_recorded=True)
    yield Address(f"{home}runs/?run_id=idle", MANAGER)
    for id in (w.call, w.step, w.delivered):
        yield Address(f"{home}records/{id}/", MANAGER)
    yield Address(f"/workflows/elsewhere/records/{w.call}/")


def _administration(w):
    source = base64.b64encode(ELSEWHERE.replace("1 h", "2 h").encode()).decode()
    bodies = {
        "overview": {"do": "join", "team": "finance"},
        "invite": {"email": "invited@example.org"},
        "person": {"do": "deactivate"},
        "teams": {"slug": "legal", "name": "Legal"},
        "team": {"do": "join", "email": "outsider@example.org"},
        "agent": {"do": "deactivate"},
        "endpoint": {"do": "rotate"},
        "webhook": {},
        "deploy_tokens": {"workflow": "claims", "label": "CI", "days": 7},
        "apply": {"source": source, "name": "elsewhere", "against": 1},
        "hours": {"time_zone": "Europe/Paris", "mon": "09:00-17:00"},
        "slack": {"do": "accept"},
        "sign_in": {"group": "Everyone", "team": "*"},
    }

    def at(name):
        return reverse(f"admin:{name}", args=w.admin_pages.get(name))

    yield from (Address(at(name), ADMIN, ADMIN, body) for name, body in bodies.items())
    for name in ("revoke_token", "revoke_key", "revoke_deploy_token", "remove_rule"):
        yield Address(at(name), post=ADMIN)
    for name in (
        "people",
        "agents",
        "endpoints",
        "specs",
        "upload",
        "version",
        "download",
        "audit",
    ):
        yield Address(at(name), ADMIN)
    yield Address(at("release"), idle=ADMIN)
    agent = {"name": "new-bot", "roles": "lead"}
    yield Address("/admin/agents/new/?workflow=claims", ADMIN, ADMIN, agent)
    prefix = {"do": "prefix", "callback_prefix": "http://127.0.0.1:9/elsewhere/"}
    for body in (prefix, {"do": "no-prefix"}):
        yield Address(f"/admin/agents/{w.agent.id}/", ADMIN, ADMIN, body)
    yield Address("/admin/specs/claims/1/", ADMIN)
    # The record names each run and each step that was tried, and holds none of their content.
    yield Address("/admin/audit/?everything=on", ADMIN, also={"canary-run", "canary-invention"})
    for id in (w.late, w.resumed):
        yield Address(f"/admin/audit/?about={id}", ADMIN)


def endpoints(world):
    return [*_handoff_calls(world), *_gate_calls(world), *_conduct_calls(world)]


def _handoff_calls(w):
    one, known = f"/handoffs/{w.pending}", AGENTS | PEOPLE
    yield Address("/openapi.json", ANYONE, idle=ANYONE)
    yield Address("/docs", ANYONE, idle=ANYONE)
    yield Address("/handoffs", known, ROLE, {"kind": "approve-claim", "payload": CLAIM})
    called_back = {"kind": "approve-claim", "payload": CLAIM, "callback_url": CALLBACK}
    yield Address("/handoffs", known, {"agent"}, called_back)
    yield Address("/attachments", post=known, body={"file": ("a.txt", b"Text")})
    yield Address("/queue", PEOPLE)
    absence = {"until": _SOON.isoformat()}
    yield Address("/me/away", post=PEOPLE, body=absence)
    yield Address("/people/clerk@example.org/away", post=TEAM, body=absence)
    overseers = MANAGER | ADMIN
    yield Address("/pauses", overseers, overseers, {"workflow": "claims", "reason": "Looping"})
    yield Address(f"/pauses/{w.pause}", overseers)
    yield Address(f"/pauses/{w.pause}/cancel-pending", post=overseers)
    yield Address("/reports/sla", PEOPLE)
    yield Address("/specs", post=ADMIN, body=DEPLOYED)
    yield Address("/reports/sla?team=finance", TEAM)
    for id in (w.pending, w.waiting, w.resumed):
        yield Address(f"/handoffs/{id}", AGENT | TEAM)
        yield Address(f"/handoffs/{id}/events", AGENT | TEAM)
    yield Address(f"{one}/attachments/{w.file}", AGENT | TEAM)
    yield Address(f"{one}/attachments/{w.report}")
    yield Address(f"{one}/case-file", TEAM, is_recorded=True)
    yield Address(f"/case-file?run_id={quote(RUN)}", TEAM, is_recorded=True)
    yield Address(f"{one}/cancel", post=AGENT)
    yield Address(f"/handoffs/{w.accepted}/resume", post=AGENT)
    yield Address(f"/handoffs/{w.resumed}/result", post=AGENT, body={"ok": True})
    yield Address(f"{one}/claim", post=CLERK)
    yield Address(f"/handoffs/{w.held}/release", post=CLERK)
    yield Address(f"{one}/decision", post=CLERK, body={"outcome": "approve"})
    yield Address(f"{one}/reassign", post=TEAM, body={"team": "support", "reason": "Theirs"})
    yield Address(f"{one}/comments", post=TEAM, body={"text": "Seen"})
    yield Address(f"{one}/questions", post=CLERK, body={"text": "Why?"})
    answer = f"/handoffs/{w.waiting}/questions/{w.question}/answer"
    yield Address(answer, post=AGENT, body={"text": "Because"})
    yield Address(f"{one}/hold", post=TEAM, body=WHY)
    yield Address(f"{one}/extend", post=MANAGER, body=WHY | {"by": "1 h"})
    yield Address(f"/handoffs/{w.accepted}/withdraw", post=TEAM, body=WHY)
    yield Address(f"/handoffs/{w.resumed}/correction", post=TEAM, body=WHY)


def _gate_calls(w):
    lead, reason = {"role": "lead", "run_id": "fresh"}, {"reason": "Not so"}
    leads = ROLE | STRANGER  # each in its own workflow
    yield Address("/tool-calls", post=leads, body=lead | {"tool": "lookup"})
    yield Address(f"/tool-calls/{w.call}", AGENT)
    yield Address(f"/tool-calls/{w.unconfirmed}", AGENT | CHECKER)
    yes = {"confirmed": True}
    yield Address(f"/tool-calls/{w.unconfirmed}/confirmation", post=CHECKER, body=yes)
    yield Address(f"/tool-calls/{w.confirmed}/resume", post=AGENT)
    yield Address(f"/tool-calls/{w.call}/result", post=AGENT, body={"ok": True})
    yield Address("/steps", post=leads, body=lead | {"step": "assess"})
    yield Address(f"/steps/{w.step}/result", post=AGENT)
    one, done = f"/delegations/{w.delegation}", f"/delegations/{w.delivered}"
    yield Address("/delegations", AGENTS | PEOPLE, leads, lead | {"to": "checker"})
    yield Address(done, WORKFLOW | MANAGER)
    yield Address(f"{done}/attachments/{w.report}", WORKFLOW | MANAGER)
    yield Address(f"{done}/attachments/{w.file}")
    yield Address(f"{done}/return", post=ROLE, body=reason)
    yield Address(f"{one}/resume", idle=ROLE)
    yield Address(f"{one}/deliverable", post=CHECKER, body={"deliverable": "Done"})
    yield Address(f"{one}/failure", post=CHECKER, body=reason)
    yield Address(f"{one}/cancel", post=ROLE)
    yield Address("/findings", post=leads, body=lead | {"title": "A gap"})
    yield Address("/runs", post=leads, body=lead)
    yield Address("/runs/idle/completion", post=ROLE)
    yield Address(f"/runs/{quote(RUN)}", WORKFLOW | TEAM)
    yield Address("/autonomy", AGENTS | PEOPLE)
    yield Address("/autonomy/lookup/reset")  # it has no plan
    yield Address("/grants", AGENTS | PEOPLE)
    yield Address(f"/grants/{w.pending}/revoke")  # it is no grant
    yield Address("/inbox/lease", post=CHECKER, idle=leads)
    for verb in ("ack", "renew"):
        yield Address(
            f"/inbox/{w.item['id']}/{verb}", post=CHECKER, body={"lease": w.item["lease"]}
        )


def _conduct_calls(w):
    yield Address("/roles", AGENTS | PEOPLE)
    # A key reads the cards of its own roles, and of those that it may delegate to.
    yield Address("/roles/lead?workflow=claims", ROLE | TEAM | ADMIN)
    yield Address("/roles/checker?workflow=claims", WORKFLOW | TEAM | ADMIN)
    yield Address("/roles/lead/behaviors/recap?workflow=claims", post=ROLE | TEAM)
    yield Address("/events", post=ROLE | STRANGER, body={"role": "lead", "event": "meeting"})
    yield Address(f"/events/{w.event}", AGENT)
    yield Address(f"/events/{w.event}/cancel", post=AGENT)
    sample = {"metric": "paid", "labels": {"customer": "Any"}}
    yield Address("/metrics", AGENTS | PEOPLE, ROLE, sample)
