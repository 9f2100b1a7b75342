"""The workflow, people and agents that most tests use.

`clerk` and `teammate` are in finance, `lead` in finance-leads, `outsider` in support. `manager` and
`admin` are in no team. `agent` and `rival` both hold the role support-agent.
"""

from contextlib import contextmanager
from datetime import timedelta
from io import BytesIO
from textwrap import dedent

import httpx2
import pytest

from handoffs import clock
from handoffs.accounts.keys import active_people, authenticate, make_key
from handoffs.accounts.models import Agent, Team, User
from handoffs.actions.deciding import decide_handoff
from handoffs.actions.opening import open_handoff
from handoffs.api.http import Request
from handoffs.domain import jsontext
from handoffs.domain.requests import OpenRequest
from handoffs.domain.votes import Vote
from handoffs.downloads import Download
from roles_app import spec
from roles_app.actions.applying import apply_spec
from roles_app.site.http.api import routes

REFUNDS = """
workflow: refunds
slas:
  finance:
    team: finance
    within: 60 min
    escalate:
      - {after: 0 s, to: finance-leads}
      - {after: 2 h, to: controllers}
    expire_after: 16 h
agent_roles:
  - role_id: support-agent
    hitl_handoffs:
      - handoff_id: approve-refund
        title: "Refund {amount} on order {order_id}"
        payload_to_human:
          - order_id
          - name: amount
            label: Refund (USD)
            schema: {type: number, maximum: 5000}
            editable: true
          - reason
          - {name: details, editable: true, optional: true}
        outcomes:
          - {id: approve, label: Approve refund}
          - {id: voucher, label: Offer a voucher, resume_branch: issue-voucher}
          - {id: reject, accepts: false}
        resume_branch: issue-refund
        sla_ref: finance
      - handoff_id: write-off
        payload_to_human:
          - {name: amount, schema: {type: number}, editable: true}
        answers:
          - {name: ledger, schema: {enum: [goodwill, warranty]}}
        approvals: 2
        resume_branch: book-loss
        sla_ref: finance
"""
REFUND = {"order_id": "A-1007", "amount": 420, "reason": "Arrived broken"}


def apply(text, name="spec", **options):
    """Applies a spec and returns its version."""
    report = spec.load(dedent(text).encode(), name=name)
    return apply_spec(report, actor="test", **options).published.version


def make_user(email, *teams, **fields):
    user = User.objects.create(email=email, **fields)
    user.teams.set(Team.objects.get_or_create(slug=t, defaults={"name": t})[0] for t in teams)
    return user


def make_agent(name, workflow="refunds", roles=("support-agent",)):
    """The agent, with its key's secret as `key`."""
    agent = Agent.objects.create(name=name, workflow=workflow, roles=list(roles))
    agent.key = make_key(agent)
    return agent


def key_of(who):
    if not hasattr(who, "key"):
        who.key = make_key(who)
    return who.key


def caller(who):
    """What actions take as `actor`."""
    if isinstance(who, Agent):
        return authenticate(who.key)
    return active_people([who.email])[who.email]


def opened(agent, kind="approve-refund", payload=None, **fields):
    """Opens a handoff and returns its row."""
    request = OpenRequest(kind=kind, payload=REFUND if payload is None else payload, **fields)
    return open_handoff(request, actor=caller(agent)).handoff


def decide(user, handoff, outcome="approve", **fields):
    return decide_handoff(handoff.id, Vote(outcome=outcome, **fields), actor=caller(user))


@contextmanager
def ago(**duration):
    """Actions inside happen in the past: `with ago(hours=2): opened(agent)` is overdue."""
    with clock.pretend(clock.now() - timedelta(**duration)):
        yield


class Api:
    """Calls /api/v1 as someone: `api(clerk).post(f"/handoffs/{id}/claim")`.

    Without a stack the views run in this process, so nothing waits and no body is too large.
    Numbers are exact in both directions: read answers with `.data`.
    """

    def __init__(self, who=None, stack=None):
        key = who if who is None or isinstance(who, str) else key_of(who)
        self.http = httpx2.Client(
            base_url=(stack.url if stack else "http://localhost") + "/api/v1",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            transport=None if stack else httpx2.MockTransport(_in_process),
            timeout=90,
            trust_env=False,
        )

    def get(self, path, **params):
        return self.request("GET", path, params=params or None)

    def post(self, path, body=None, *, key=None, wait=None, **options):
        if body is not None:
            options["content"] = body if isinstance(body, bytes) else jsontext.encode(body)
        headers = {"Idempotency-Key": key} if key else {}
        params = None if wait is None else {"wait": wait}
        return self.request("POST", path, headers=headers, params=params, **options)

    def request(self, method, path, **options):
        response = self.http.request(method, path, **options)
        if "json" in response.headers.get("content-type", ""):
            response.data = jsontext.loads(response.content)
        return response


def _in_process(sent):
    headers = {name.lower(): value for name, value in sent.headers.raw}
    request = Request(sent.method, sent.url.path, sent.url.query, headers, BytesIO(sent.read()))
    answer = routes.respond(request)
    content = b"".join(answer) if isinstance(answer, Download) else answer.content
    return httpx2.Response(answer.status_code, headers=dict(answer.headers), content=content)


@pytest.fixture
def api(transactional_db, request):
    """`api(who)` goes over real HTTP if the test also takes `web` or `stack`.

    The test commits, because inside a transaction no request would use cached rows or group commit.
    """
    clients = []

    def connect(who=None, stack=None):
        if stack is None and "web" in request.fixturenames:
            stack = request.getfixturevalue("web")
        clients.append(Api(who, stack))
        return clients[-1]

    yield connect
    for client in clients:
        client.http.close()


@pytest.fixture
def refunds(db):
    return apply(REFUNDS)


@pytest.fixture
def agent(refunds):
    return make_agent("refund-bot")


@pytest.fixture
def rival(refunds):
    return make_agent("other-bot")


@pytest.fixture
def clerk(refunds):
    return make_user("clerk@example.org", "finance")


@pytest.fixture
def teammate(refunds):
    return make_user("teammate@example.org", "finance")


@pytest.fixture
def lead(refunds):
    return make_user("lead@example.org", "finance-leads")


@pytest.fixture
def outsider(refunds):
    return make_user("outsider@example.org", "support")


@pytest.fixture
def manager(db):
    return make_user("manager@example.org", is_manager=True)


@pytest.fixture
def admin(db):
    return make_user("admin@example.org", is_admin=True)
