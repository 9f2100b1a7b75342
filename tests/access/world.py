"""A site with one of everything, in which all that is private holds a word found nowhere else."""

from datetime import timedelta
from types import SimpleNamespace

from allauth.mfa.models import Authenticator

from handoffs import clock
from handoffs.account_actions.endpoints import set_callback_prefix
from handoffs.account_actions.links import password_link
from handoffs.accounts.models import DeployToken, Key, Team, User
from handoffs.actions.alerts import raise_alert
from handoffs.actions.callbacks import add_callback, check_callback
from handoffs.delivery.notices.choices import add_channel
from handoffs.delivery.notices.dispatch import dispatch
from handoffs.delivery.slack.models import Installation
from handoffs.encryption import decrypt, encrypt
from handoffs.models import Alert, Endpoint, Site
from roles_app.actions.pausing import pause_work
from tests.admin.helpers import give_second_factor, with_password
from tests.admin.world import furnish
from tests.cast import REFUNDS, ago, apply, caller, key_of, make_agent, make_user, opened
from tests.gate.helpers import ok

CLAIMS = """
workflow: claims
completion_owner: lead
oversight: Finance - 1 h
slas: {finance: {team: finance, within: 1 h, max_hold: 1 h}}
agent_roles:
  - role_id: lead
    instructions: canary-spec"><x-planted>
    owned_units: [assess, pay]
    tool_authorities:
      - {tool_id: lookup, invocation_rule: auto}
      - {tool_id: write, invocation_rule: confirm, confirmed_by: checker}
      - {tool_id: wire, invocation_rule: human-approval, title: "Wire {sum}"}
    edges: [{to: checker}]
    behaviors:
      - {id: recap, trigger: manual, actions: [{message: Recap the week.}]}
      - {id: chase, trigger: {schedule: 1 hour after meeting}, actions: [{workflow: chase}]}
    metrics: [{id: paid, type: counter, labels: [customer]}]
    hitl_handoffs:
      - handoff_id: approve-claim
        title: "Claim by {customer}"
        payload_to_human: [customer, {name: note, editable: true}]
        resume_branch: pay
        sla_ref: finance
  - role_id: checker
"""
# It has roles of the same names, so that only the workflow tells its agent from ours.
ELSEWHERE = """
workflow: elsewhere
agent_roles:
  - role_id: lead
    hitl_handoffs:
      - {handoff_id: ask, payload_to_human: [what], resume_branch: go, sla_ref: Support - 1 h}
  - role_id: checker
"""
MARKUP = "\"'><x-planted>"


def planted(name):
    return f"canary-{name}{MARKUP}"


CALLBACK = "http://127.0.0.1:9/waiting/canary-secret"
RUN = planted("run")
CLAIM = {"customer": planted("title"), "note": planted("payload")}


def build(api):
    """`api` is the cast's fixture."""
    for spec in (REFUNDS, CLAIMS, ELSEWHERE):
        apply(spec)
    world = SimpleNamespace(
        agent=make_agent("claims-bot", "claims", ["lead"]),
        twin=make_agent("twin-bot", "claims", ["lead"]),
        checker=make_agent("checker-bot", "claims", ["checker"]),
        stranger=make_agent("stranger-bot", "elsewhere", ["lead", "checker"]),
        clerk=make_user("clerk@example.org", "finance", name=MARKUP),
        outsider=make_user("outsider@example.org", "support"),
        former=make_user("former@example.org", "finance", is_manager=True, is_admin=True),
        manager=make_user("manager@example.org", is_manager=True),
        admin=make_user("admin@example.org", is_admin=True),
    )
    for person in (each for each in vars(world).values() if isinstance(each, User)):
        with_password(person)
    Team.objects.filter(slug="finance").update(name=MARKUP)
    _site(world)
    _handoffs(world, api)
    _roles(world, api)
    dispatch()
    Site.objects.update_or_create(id=1, defaults={"swept_at": clock.now()})
    return world


def _site(world):
    world.admin_pages = furnish(make_agent("refund-bot"), world.clerk)
    Endpoint.objects.update(url=encrypt("http://127.0.0.1:9/canary-endpoint"))
    set_callback_prefix(world.agent.id, "http://127.0.0.1:9/waiting/", actor="test")
    address = "json://127.0.0.1:9/canary-secret"
    world.channel = add_channel("finance", name=MARKUP, address=address, actor=caller(world.admin))
    tokens = dict.fromkeys(("bot_token", "app_token"), encrypt("canary-secret"))
    Installation.objects.create(workspace_name=MARKUP, **tokens)
    world.link = password_link(make_user("new@example.org").email, actor="test").split("/")[-2]
    raise_alert("test", about="test", message=planted("alert"))
    world.alert = Alert.objects.get(type="test").id
    opened(make_agent("runaway"))
    manager = caller(world.manager)
    world.pause = pause_work("refunds", agent="runaway", reason=MARKUP, actor=manager)[0].id
    give_second_factor(make_user("careful@example.org", away_until=clock.now() + timedelta(days=1)))


def secrets(world):
    """What no answer may hold, whoever asks."""
    holders = [each for each in vars(world).values() if hasattr(each, "key")]
    return [
        "canary-secret",
        *map(key_of, holders),
        *Key.objects.values_list("hash", flat=True),
        *DeployToken.objects.values_list("hash", flat=True),
        *map(decrypt, Endpoint.objects.values_list("secret", flat=True)),
        *User.objects.exclude(password="").values_list("password", flat=True),
        Authenticator.objects.get(type="totp").data["secret"],
    ]


def _handoffs(world, api):
    agent, clerk = api(world.agent), api(world.clerk)
    file = {"file": (planted("filename.txt"), b"canary-file")}
    world.file = ok(agent.post("/attachments", files=file), 201)["id"]
    said = {
        "run_id": RUN,
        "state": {"memory": planted("state")},
        "context": planted("context"),
        "attachments": [world.file],
        "answers_questions": True,
        "recommendation": {"outcome": "approve", "rationale": planted("advice")},
        "sources": [{"name": planted("source"), "confidence_band": "low"}],
    }

    def claim():
        id, actor = opened(world.agent, "approve-claim", CLAIM, **said).id, caller(world.agent)
        add_callback(id, check_callback(CALLBACK, actor=actor), actor=actor)
        return id

    with ago(hours=2):
        world.late = claim()
    world.pending, world.held, world.accepted, world.resumed = (claim() for _ in range(4))
    ok(clerk.post(f"/handoffs/{world.late}/comments", {"text": planted("comment")}))
    ok(clerk.post(f"/handoffs/{world.pending}/comments", {"text": planted("comment")}))
    ok(clerk.post(f"/handoffs/{world.held}/claim"))
    world.waiting = claim()
    asked = clerk.post(f"/handoffs/{world.waiting}/questions", {"text": planted("question")})
    world.question = ok(asked, 201)["id"]
    ok(clerk.post(f"/handoffs/{world.waiting}/hold", {"reason": planted("comment")}))
    vote = {
        "outcome": "approve",
        "rationale": planted("reason"),
        "edits": {"note": planted("edit")},
    }
    for id in (world.accepted, world.resumed):
        ok(clerk.post(f"/handoffs/{id}/decision", vote))
    ok(agent.post(f"/handoffs/{world.resumed}/resume"))
    opened(world.stranger, "ask", {"what": "Anything"}, role="lead")


def _roles(world, api):
    agent, checker = api(world.agent), api(world.checker)

    def send(path, status=200, **body):
        return ok(agent.post(path, {"run_id": RUN, **body}), status)

    def call(tool):
        state = {"memory": planted("state")}
        return send("/tool-calls", tool=tool, arguments={"text": planted("argument")}, state=state)

    def delegate():
        return send("/delegations", to="checker", task=planted("task"), brief=planted("brief"))[
            "id"
        ]

    send("/runs", task=planted("task"), status=201, run_id="idle")
    world.call, world.unconfirmed, world.confirmed = (
        call(tool)["id"] for tool in ("lookup", "write", "write")
    )
    ok(checker.post(f"/tool-calls/{world.confirmed}/confirmation", {"confirmed": True}))
    send(
        "/tool-calls",
        tool="wire",
        arguments={"sum": planted("title")},
        state=planted("state"),
        callback_url=CALLBACK,
    )
    world.step = send("/steps", step="assess", facts={"fact": planted("argument")})["id"]
    send("/steps", step=planted("invention"))
    world.delegation, world.delivered = delegate(), delegate()
    file = {"file": ("canary-deliverable.txt", b"canary-deliverable")}
    world.report = ok(checker.post("/attachments", files=file), 201)["id"]
    work = {"deliverable": planted("deliverable"), "attachments": [world.report]}
    ok(checker.post(f"/delegations/{world.delivered}/deliverable", work))
    world.event = send("/events", 201, event="meeting", facts={"fact": planted("argument")})["id"]
    send("/metrics", 201, metric="paid", labels={"customer": planted("label")})
    delegate()
    [world.item] = ok(checker.post("/inbox/lease", {}))["items"]
