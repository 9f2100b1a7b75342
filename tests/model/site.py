"""The real gate, through its API and actions. `Site` has a method for each of `World`'s."""

from itertools import count
from uuid import UUID

from handoffs import clock
from handoffs.account_actions.agents import deactivate_agent, reactivate_agent
from handoffs.actions.sweeping import sweep
from handoffs.audit.erasure import erase_handoffs
from handoffs.audit.restoring import mark_restored, release_hold
from handoffs.domain.callers import SYSTEM
from handoffs.domain.errors import Conflict
from handoffs.models import Handoff
from roles_app.actions.applying import EndsPendingWork, apply_spec
from roles_app.actions.rate_limits import reset_limits
from tests.cast import make_agent
from tests.model.evaluator import check

_workflows = count()


class Site:
    def __init__(self, api, spec, people, reader):
        """`people` are API clients by name, and `reader` is a manager's."""
        self.api, self.people, self.reader = api, people, reader
        self.workflow = f"generated-{next(_workflows)}"
        self.handoffs, self.checks = {}, {}  # Ids, by the number that the history gave them.
        self.roles = {}
        self.last = None  # The latest answer, to explain a disagreement.
        self.apply(spec, end_pending=False)
        self.agents = {
            role["role_id"]: make_agent(role["role_id"], self.workflow, [role["role_id"]])
            for role in spec["agent_roles"]
        }
        self.bots = {role: api(agent) for role, agent in self.agents.items()}

    def post(self, who, path, body=None):
        """The answer, or None if it is a refusal."""
        response = (self.bots | self.people)[who].post(path, body)
        self.last = response.text
        assert response.status_code < 500, response.text
        return response.data if response.is_success else None

    def state(self):
        listed = self.reader.get("/handoffs", workflow=self.workflow, limit=200).data["items"]
        found = {handoff["id"]: handoff for handoff in listed}
        assert found.keys() == set(self.handoffs.values())
        return {number: summary(found[id]) for number, id in self.handoffs.items()}

    def close(self):
        """Ends the open work, which a later history's restore would have to go through."""
        for agent in self.agents.values():
            deactivate_agent(agent.id, actor=SYSTEM)

    def call(self, number, role, call, confirmed):
        answer = self.post(role, "/tool-calls", call)
        if answer is None:
            return "deny"
        first = answer["verdict"]
        while answer["verdict"] == "pending" and not answer["handoff"]:
            path = f"/tool-calls/{answer['id']}"
            assert self.post(answer["supervisor"], f"{path}/confirmation", {"confirmed": confirmed})
            answer = self.bots[role].get(path).data
            if not confirmed:
                return answer["verdict"]
        self._keep(number, role, answer["handoff"], answer["id"])
        return first

    def ask(self, number, role, run, kind, payload):
        answer = self.post(role, "/handoffs", {"run_id": run, "kind": kind, "payload": payload})
        if answer is None:
            return "deny"
        self._keep(number, role, answer["id"])
        return answer["status"]

    def delegate(self, number, role, run, to, task, facts):
        body = {"run_id": run, "to": to, "facts": facts} | ({"task": task} if task else {})
        answer = self.post(role, "/delegations", body)
        self._keep(number, role, answer["handoff"], answer["id"])
        return answer["verdict"]

    def _keep(self, number, role, handoff, check=None):
        self.roles[number], self.checks[number] = role, check
        if handoff:
            self.handoffs[number] = handoff

    def vote(self, number, person, approve, edits):
        answer = self.decide(number, person, "approve" if approve else "reject", edits)
        return "ok" if answer else "refused"

    def decide(self, number, person, outcome, edits):
        path = f"/handoffs/{self.handoffs[number]}"
        body = {
            "outcome": outcome,
            "rationale": "Looked at it",
            "digest": self.reader.get(path).data["digest"],
            "edits": edits,
        }
        return self.post(person, f"{path}/decision", body)

    def withdraw(self, number, person):
        path = f"/handoffs/{self.handoffs[number]}/withdraw"
        return "ok" if self.post(person, path, {"reason": "A slip"}) else "refused"

    def wait(self):
        now = clock.now()
        closing = Handoff.objects.filter(workflow=self.workflow, status="pending")
        closing.exclude(final_at=None).update(final_at=now, next_at=now)
        sweep()

    def correct(self, number):
        path = f"/handoffs/{self.handoffs[number]}/correction"
        return "ok" if self.reader.post(path, {"reason": "Wrong"}).is_success else "refused"

    def resume(self, number):
        role = self.roles[number]
        if number in self.handoffs:
            answer = self.post(role, f"/handoffs/{self.handoffs[number]}/resume")
            return answer and answer["resume"] and answer["resume"]["payload"]
        answer = self.post(role, f"/tool-calls/{self.checks[number]}/resume")
        return answer["arguments"] if answer and answer["verdict"] == "allow" else None

    def assess(self, role, run, facts):
        answer = self.post(role, "/steps", {"run_id": run, "step": "assess"})
        if answer["verdict"] == "allow":
            assert self.post(role, f"/steps/{answer['id']}/result", {"facts": facts}), self.last
        return answer["verdict"]

    def pay(self, role, run, facts):
        answer = self.post(role, "/steps", {"run_id": run, "step": "pay", "facts": facts})
        if answer["verdict"] == "allow":
            assert self.post(role, f"/steps/{answer['id']}/result", {}), self.last
        return answer["verdict"]

    def cancel(self, number):
        self.post(self.roles[number], f"/handoffs/{self.handoffs[number]}/cancel")

    def finish(self, number, how):
        role, body = ("lead", {}) if how == "cancel" else ("worker", {"deliverable": "Done"})
        assert self.post(role, f"/delegations/{self.checks[number]}/{how}", body), self.last

    def complete(self, run):
        return "ok" if self.post("worker", f"/runs/{run}/completion", {}) else "refused"

    def revoke(self, role):
        deactivate_agent(self.agents[role].id, actor=SYSTEM)
        self.bots[role] = self.api(reactivate_agent(self.agents[role].id, actor=SYSTEM))

    def pause(self, role):
        body = {"workflow": self.workflow, "role": role, "reason": "Looping"}
        self.paused = f"/pauses/{self.reader.post('/pauses', body).data['id']}"

    def lift(self, clear):
        if clear:
            self.reader.post(f"{self.paused}/cancel-pending").raise_for_status()
        self.reader.request("DELETE", self.paused).raise_for_status()

    def erase(self, number):
        try:
            erase_handoffs([UUID(self.handoffs[number])], actor=SYSTEM, reason="Asked for")
        except Conflict as refusal:
            self.last = str(refusal)

    def restore(self):
        mark_restored(actor=SYSTEM)
        release_hold(actor=SYSTEM)
        reset_limits(actor=SYSTEM)

    def apply(self, spec, end_pending):
        report = check(spec | {"workflow": self.workflow})
        try:
            apply_spec(report, actor=SYSTEM, end_pending=end_pending)
        except EndsPendingWork:
            return "refused"
        return "ok"


def summary(handoff):
    """As `World.state` gives it."""
    if handoff["void"] or handoff["status"] == "cancelled":
        return ["ended"]
    return [handoff["status"]] + [
        (stage["team"], stage["approvals"], sorted(email.split("@")[0] for email in stage["by"]))
        for stage in handoff["stages"]
        if handoff["status"] == "pending"
    ]
