"""The workflow that the client's tests use, its reviewer, and ways to run an agent."""

import asyncio
import inspect
import os
import sys
import threading
from concurrent.futures import Future
from datetime import timedelta

from django.db import connection

from handoffs import clock
from handoffs.actions.sweeping import sweep
from handoffs.domain import jsontext
from handoffs.models import Handoff
from tests.cast import decide
from tests.harness import CHECKOUT, eventually

COMMAND = [sys.executable, "-m", "handrail"]
PATIENT = 90
REFUND = {"order_id": "A-1007", "amount": 420.5}

SHOP = """
workflow: shop
slas:
  finance: {team: finance, within: 60 min, expire_after: 1 h}
oversight: finance
agent_roles:
  - role_id: support-agent
    hitl_handoffs:
      - handoff_id: approve-refund
        payload_to_human:
          - order_id
          - {name: amount, schema: {type: number, maximum: 5000}, editable: true}
          - {name: details, editable: true, optional: true}
        answers:
          - {name: ledger, optional: true}
        outcomes:
          - {id: approve}
          - {id: voucher, resume_branch: issue-voucher}
          - {id: reject, accepts: false}
        resume_branch: issue-refund
        sla_ref: finance
      - handoff_id: take-over
        payload_to_human: [order_id, amount]
        answers: [outcome]
        resume_branch: close-ticket
        sla_ref: finance
    tool_authorities:
      - {tool_id: look_up, invocation_rule: auto}
      - {tool_id: credit, invocation_rule: auto, deny_when: arguments.amount > 5}
      - tool_id: refund
        invocation_rule: human-approval
        sla_ref: finance
        editable: [amount]
        ask_when: arguments.amount > 20
        deny_when: arguments.amount > 5000
      - {tool_id: "book_*", invocation_rule: human-approval, sla_ref: finance, editable: [trip]}
      - tool_id: "pay_*"
        invocation_rule: human-approval
        sla_ref: finance
        editable: [amount, memo, token, day, order]
        deny_when: has(arguments.amount) && arguments.amount > 5000
      - {tool_id: tip, invocation_rule: human-approval, sla_ref: finance,
         ask_when: "has(arguments.amount) && arguments.amount > 50"}
      - {tool_id: waive, invocation_rule: human-approval, sla_ref: finance, ask_when: "!vip"}
      - {tool_id: shell, invocation_rule: human-approval, sla_ref: finance}
      - {tool_id: transfer, invocation_rule: human-approval, handoff: take-over}
      - {tool_id: mail, invocation_rule: confirm, confirmed_by: supervisor}
      - {tool_id: "erase_*", invocation_rule: blocked}
  - role_id: supervisor
"""


def environment(**extra):
    """For a process that must import this checkout's client."""
    paths = os.pathsep.join([str(CHECKOUT / "client/src"), str(CHECKOUT)])
    return {**os.environ, "PYTHONPATH": paths, **extra}


def payload_of(handoff):
    return jsontext.loads(handoff.content.payload)


class Reviewer:
    def __init__(self, user):
        self.user = user
        Background.errors.clear()

    def pending(self, count=1):
        """Waits until exactly that many are pending, and gives them oldest first."""
        queue = Handoff.objects.filter(status="pending").order_by("opened_at")

        def arrived():
            for error in Background.errors:
                raise RuntimeError("The agent failed before it asked.") from error
            return len(rows := list(queue.all())) == count and rows

        return eventually(arrived, timeout=PATIENT, every=0.02)

    def approve(self, handoff=None, outcome="approve", **vote):
        handoff = handoff or self.pending()[0]
        decide(self.user, handoff, outcome, **vote)
        return handoff

    def reject(self, handoff=None, rationale="Outside the return window"):
        return self.approve(handoff, "reject", rationale=rationale)

    def serve(self, agent, *votes):
        """Decides what comes, with these votes and then by rejecting. Gives what was shown."""
        shown, votes = [], list(votes)

        def has_ended():
            for handoff in Handoff.objects.filter(status="pending").order_by("opened_at"):
                shown.append(payload_of(handoff))
                self.approve(handoff, **votes.pop(0)) if votes else self.reject(handoff)
            return agent.done()

        eventually(has_ended, timeout=PATIENT, every=0.02)
        return shown

    def let_expire(self):
        self.pending()
        with clock.pretend(clock.now() + timedelta(hours=3)):
            eventually(sweep)  # it skips a row that the agent's request has locked


class Background(Future):
    """Runs a function, blocking or async, on a thread that a failing test can abandon."""

    errors = []

    def __init__(self, function, *args, **kwargs):
        super().__init__()
        threading.Thread(target=self._run, args=(function, args, kwargs), daemon=True).start()

    def _run(self, function, args, kwargs):
        try:
            result = function(*args, **kwargs)
            self.set_result(asyncio.run(result) if inspect.iscoroutine(result) else result)
        except BaseException as error:
            self.errors.append(error)
            self.set_exception(error)
        finally:
            connection.close()

    def result(self, timeout=PATIENT):
        return super().result(timeout)


TEAM = """
workflow: paper
default_role: lead
completion_owner: lead
oversight: finance
slas:
  finance: {team: finance, within: 60 min}
agent_roles:
  - role_id: lead
    tier: orchestrator
    tool_authorities:
      - {tool_id: Bash, invocation_rule: human-approval, editable: [command], sla_ref: finance,
         ask_when: "arguments.command.contains('push')"}
    edges:
      - {to: statistician, brief: [claim], deliverable: [valid]}
      - {to: code-reviewer}
    delegation:
      rules:
        - {id: deploys, task_patterns: ["Deploy*"], target_roles: [builder], autonomous: false}
      budget: {max_concurrent: 1}
  - {role_id: statistician, tier: analyst}
  - {role_id: builder, tier: implementation}
  - {role_id: code-reviewer, tier: analyst}
"""
TEAM_ROLES = ("lead", "statistician", "builder", "code-reviewer")
