"""What becomes of requests over time. See docs/start/laws.md.

Each public method of `World` is an event, and returns what its caller is told. `Site` in
tests/model/site.py has the same methods, and does them to the real gate.
"""

from tests.model.reference import rules, steps
from tests.model.reference.approvals import Request, copy
from tests.model.reference.conditions import is_number
from tests.model.reference.rules import Needs


class World:
    def __init__(self, spec, people):
        self.spec, self.people = spec, people  # Each person's set of teams.
        self.requests = {}  # By the number that the history gave them.
        self.runs = {}
        self.completed = set()
        self.paused = None  # A role.

    def state(self):
        """What anyone could read of each handoff."""
        return {
            number: [r.status]
            + [(s.team, s.approvals, r.by(s)) for s in r.stages if r.status == "pending"]
            for number, r in self.requests.items()
            if r.stages
        }

    # An agent asks.

    def call(self, number, role, call, confirmed):
        """Any supervisors answer at once: all with yes, or the first with no."""
        run, own, sent = call.get("run_id"), self.spec, call["arguments"]
        owing = (self._run(r).owed(own, role, self._in(r)) for r in list(self.runs))
        if not run and rules.waits(own, role, call["tool"]) and any(owing):
            return "deny"
        held, uses = self._holding(own, role, call, sent)
        accepted = [r for r in self._in(run) if r.kind and r.is_accepted]

        def judge(spec, values, reached, since=None):
            """An edit, a new version or a yes that is marked as wrong may hold it anew."""
            now, _ = self._holding(spec, role, call, values, request)
            then, _ = self._holding(own, role, call, sent, request)
            triggers = self._run(run).triggers(spec, role)
            edited = {t.kind for t in triggers if values != sent and t.fires(values)}
            more = {kind: now[kind] for kind in now if kind in edited or kind not in then}
            owed = more | held
            owed |= {kind: owed.get(kind, []) + stated for kind, stated in (since or {}).items()}
            for at, wrong in enumerate(accepted):
                stands = any(r.kind == wrong.kind and r.is_accepted for r in accepted[at:])
                if not stands and (wrong.kind in owed or values != sent):
                    owed[wrong.kind] = [*owed.get(wrong.kind, []), wrong.sent]
            for kind, stated in owed.items():
                both = [facts | each for facts in stated or [{}] for each in (sent, values)]
                owed[kind] = stated + both
            return rules.tool_call(spec, role, call | {"arguments": values}, reached, owed)

        request = Request(role, call.get("run_id"), sent, judge, call=call, uses=uses, held=held)
        needs = judge(self.spec, request.values, self._is_reached)
        if needs.supervisors and not confirmed:
            return "deny"
        call = {"run_id": f"fresh-{number}"} | call
        verdict = self._start(number, request, needs)
        for acceptance in uses if verdict == "allow" and not needs.supervisors else ():
            acceptance.relied_on = True
        return verdict

    def _holding(self, spec, role, call, values, again=None):
        """The kinds of handoff that a call would wait for just now, and the acceptances it uses."""
        if not rules.waits(spec, role, call["tool"]):
            return {}, []
        run = call.get("run_id")

        def is_good(request):
            return spec is not self.spec or self._still_counts(request)

        return self._run(run).using(spec, role, self._in(run), call["tool"], values, is_good, again)

    def _still_counts(self, request):
        """An acceptance that was used is neither voided nor reopened, and may no longer suffice."""
        needs = self._needs(request, request.values)
        return not (request.outlived or needs.denied or request.under(needs).stage)

    def ask(self, number, role, run, kind, payload):
        def judge(spec, values, reached=None, opened=self.spec):
            """Its form stays as it was."""
            then = rules.handoff(opened, role, kind, values)
            return then if then.denied == "invalid" else rules.handoff(spec, role, kind, values)

        request = Request(role, run, payload, judge, kind=kind)
        written = rules.find(rules.role_of(self.spec, role)["hitl_handoffs"], "handoff_id", kind)
        request.undo_window = "undo_window" in written
        return self._start(number, request, judge(self.spec, payload))

    def delegate(self, number, role, run, to, task, facts):
        def judge(spec, values, reached=None):
            return rules.delegation(spec, role, to, task, values)

        request = Request(role, run, facts, judge, to=to)
        verdict = self._start(number, request, judge(self.spec, facts))
        request.work = "open" if verdict == "allow" else ""
        return verdict

    def _start(self, number, request, needs):
        given = [r for r in self._in(request.run) if r.to == request.role]
        works = [r.work for r in given if r.work]
        orphaned = "open" not in works and works[-1:] == ["cancel"]
        if self.paused in (request.role, request.to):
            return "deny"
        if needs.denied or request.run in self.completed or (orphaned and needs.verdict != "allow"):
            return "deny"
        request.parents = [r for r in given if r.work in ("", "open")]
        request.opening, request.stages, request.version = needs, needs.stages, self.spec
        request.counted, request.past_limit = self._places(needs.limits), needs.past_limit
        if not needs.stages:
            request.status = "accepted" if needs.supervisors else "allowed"
        self.requests[number] = request
        if request.run:
            self._run(request.run).past.append(request)
        return needs.verdict

    def _places(self, limits):
        taken = (place for r in self.requests.values() for place in r.counted.values())
        return dict.fromkeys((limit[2:] for limit in limits), max(taken, default=0) + 1)

    def _is_reached(self, limit, most):
        return sum(limit[2:] in request.counted for request in self.requests.values()) >= most

    def _in(self, run):
        return [request for request in self.requests.values() if run and request.run == run]

    def _needs(self, request, values, spec=None):
        """Judged again. It has been counted, and a limit that asked for a person still does."""
        spec = spec or self.spec
        asking = request.past_limit & rules.confirming(spec, request.role)
        needs = request.judge(spec, values, lambda limit, most: limit[0] in asking)
        if needs.supervisors - request.opening.supervisors:
            return Needs("another supervisor")
        return needs

    def _recounted(self, request, values):
        """Against today's limits. It keeps its place in line where it has been counted."""

        def reached(limit, most):
            if (key := limit[2:]) not in request.counted:
                return self._is_reached(limit, most)
            blocks = limit[0] not in rules.confirming(self.spec, request.role)
            others = (r for r in self.requests.values() if key in r.counted and r is not request)
            ahead = [
                r.counted[key] < request.counted[key] or (blocks and (r.resumed or not r.stages))
                for r in others
            ]
            return sum(ahead) >= most

        return request.judge(self.spec, values, reached)

    # People answer.

    def vote(self, number, person, approve, edits):
        request = after = self.requests[number]
        if request.call and request.live and request.stages:
            self._review(request)  # Its run may have come to owe a new version's handoff.
        if request.status != "pending" or request.closing:
            return "refused"
        if not request.stage.teams & self.people[person]:
            return "refused"
        if not approve:
            self._decide(request, "rejected", person)
            return "ok"
        if any(
            n not in request.opening.editable or not is_number(request.sent.get(n)) for n in edits
        ):
            return "refused"
        if (values := request.values | edits) != request.values:
            counted = self._recounted(request, values)
            after = copy(request, past_limit=request.past_limit | counted.past_limit)
            needs = self._needs(after, values)
            if needs.denied or counted.denied not in ("", "wait"):
                return "refused"
            after = after.edited(values, needs.stages, self.people[person])
            after.history = ()
        if (after := after.signed(person, self.people)) is None:
            return "refused"
        vars(request).update(vars(after))
        request.history += (person,)
        if request.stage is None:
            self._decide(request, "accepted", person)
        return "ok"

    def _decide(self, request, status, person):
        if request.undo_window and not request.closing:
            request.closing = (status, person)
            return
        request.status, request.closing = status, ()
        if status == "rejected":
            request.counted, request.given_back = {}, True
        elif request.to:
            request.work, request.resumed = "open", True

    def wait(self):
        """Every undo window closes."""
        for request in self.requests.values():
            if request.closing and request.status == "pending":
                self._decide(request, *request.closing)

    def withdraw(self, number, person):
        request = self.requests[number]
        if not request.live:
            return "refused"
        if request.closing[:1] == ("rejected",):
            if request.closing[1] != person:
                return "refused"
        elif person == request.editor:
            stages = self._needs(request, request.sent).stages or request.stages
            request.values, request.stages, request.kept = request.sent, stages, []
            request.votes, request.agreed = {}, set()
        elif any(person in request.by(stage) for stage in request.stages):
            vars(request).update(vars(request.without(person)))
        else:
            return "refused"
        request.status, request.closing = "pending", ()
        self._undercut(request)
        self._review(request)
        return "ok"

    def _undercut(self, acceptance):
        for request in self.requests.values():
            request.undercut |= acceptance in request.uses

    def correct(self, number):
        """By a manager, of a declared handoff that was resumed."""
        request = self.requests[number]
        if request.erased or request.corrected:
            return "refused"
        request.corrected = request.spent = True
        self._undercut(request)
        return "ok"

    # The agent acts on the answer.

    def resume(self, number):
        """The values that it may act on, or None."""
        request = self.requests[number]
        if not request.unused or request.role == self.paused:
            return None
        if request.relied_on and not self._still_counts(request):
            return None
        counted = self._recounted(request, request.values)
        if counted.denied == "wait" and request.stages:
            return None
        is_counted = request.stages or request.version is not self.spec
        needs = counted if is_counted else self._needs(request, request.values)
        if request.call and not (request.stages or needs.denied or needs.stages):
            # A supervisor's yes is no person's.
            held, _ = self._holding(self.spec, request.role, request.call, request.values, request)
            owed = {kind: [] for kind in held}
            needs = rules.tool_call(self.spec, request.role, request.call, owed=owed)
        if request.call and request.stages and not needs.denied:
            held, _ = self._holding(self.spec, request.role, request.call, request.values, request)
            owing = request.judge(self.spec, request.values, lambda limit, most: False, held)
            needs = (
                owing if owing.denied or (owing.stages and request.under(owing).stage) else needs
            )
        unsigned = needs.stages and (not request.stages or request.under(needs).stage)
        if needs.denied or unsigned or (request.undercut and request.stages):
            self._end([request])
            return None
        if request.uses:
            _, uses = self._holding(self.spec, request.role, request.call, request.values, request)
            for acceptance in uses:
                acceptance.relied_on = True
        request.resumed = True
        request.counted = self._places(counted.limits) | request.counted
        return request.values

    def assess(self, role, run, facts):
        if run in self.completed or role == self.paused:
            return "deny"
        return self._run(run).assess(self.spec, role, facts, self._in(run))

    def pay(self, role, run, facts):
        def is_good(request):
            return not request.spent and self._still_counts(request)

        if run in self.completed or role == self.paused:
            return "deny"
        requests = self._in(run)
        good = [r for r in requests if r.kind and r.status == "accepted" and is_good(r)]
        return self._run(run).pay(self.spec, role, facts, requests, good)

    def _run(self, run):
        return self.runs.setdefault(run, steps.Run())

    # Work ends.

    def cancel(self, number):
        request = self.requests[number]
        held_back = request.live and not request.to and request.role == self.paused
        if request.status == "pending" or held_back:
            request.status = "pending"  # As it reads to a paused agent.
            self._end([request])

    def finish(self, number, how):
        """A delegation is cancelled or delivered. A delivery spares what was resumed."""
        work = self.requests[number]
        work.work = how
        for request in self.requests.values():
            last = all(parent.work != "open" for parent in request.parents)
            if work in request.parents and (how == "cancel" or (last and request.live)):
                self._end([request])

    def complete(self, run):
        requests = self._in(run)
        busy = any(request.status == "pending" or request.work == "open" for request in requests)
        owed = self._run(run).owed(self.spec, "worker", requests, ("accepted", "rejected"))
        if (busy or owed) and run not in self.completed:
            return "refused"
        self.completed.add(run)
        self._end(requests)
        return "ok"

    def revoke(self, role):
        """The role's agent is revoked, and then reactivated."""
        self._end(request for request in self.requests.values() if request.role == role)

    def pause(self, role):
        self.paused = role

    def lift(self, clear):
        """With `clear`, the manager first cancels what the paused role has pending."""
        pending = [r for r in self.requests.values() if r.status == "pending"]
        self._end(request for request in pending if clear and request.role == self.paused)
        self.paused = None

    def _end(self, requests):
        for request in requests:
            if request.status == "pending":
                request.counted, request.given_back = {}, True
            if request.live:
                request.status = "ended"
            request.spent = request.outlived = True

    def erase(self, number):
        request = self.requests[number]
        if request.status != "pending":
            request.erased = request.spent = True

    def restore(self):
        """An administrator then releases the site, and resets its limits."""
        for request in self.requests.values():
            if request.live and ((request.unused and request.stages) or request.closing):
                request.closing = ()
                request.status, request.values = "pending", request.sent
                request.votes, request.agreed = {}, set()
                self._review(request)
            elif request.status == "accepted":
                request.resumed = request.spent = request.outlived = True

    # The spec changes.

    def apply(self, spec, end_pending):
        live = [request for request in self.requests.values() if request.live and request.stages]
        if not end_pending and any(self._forbids(spec, request) for request in live):
            return "refused"
        self._count_again(spec)
        self.spec = spec
        for request in live:
            self._review(request)
        return "ok"

    def _count_again(self, spec):
        """A limit that is new counts the calls so far, with those that wait at the back."""
        calls = [(n, r) for n, r in self.requests.items() if r.call and not r.given_back]
        for number, request in sorted(calls, key=lambda c: bool(c[1].stages and not c[1].resumed)):
            kept = {rules.meaning(*each) for each in rules.limits_of(self.spec, request.role)}
            kept &= {rules.meaning(*each) for each in rules.limits_of(spec, request.role)}
            values = request.sent if request.status == "pending" else request.values
            call = request.call | {"arguments": values, "run_id": request.run or f"fresh-{number}"}
            under = rules.counted_under(spec, request.role, call, erased=request.erased)
            places = self._places(("", "", *key) for key in under if key[0] not in kept)
            request.counted = places | {k: n for k, n in request.counted.items() if k[0] in kept}

    def _forbids(self, spec, request):
        """A pending request outlives an edit that is forbidden."""
        tried = [request.values] if request.unused else [request.values, request.sent]
        return all(self._needs(request, values, spec).denied for values in tried)

    def _review(self, request):
        if self._forbids(self.spec, request):
            self._end([request])
            return
        if self._needs(request, request.values).denied:
            request.values, request.votes, request.agreed = request.sent, {}, set()
        needs = self._needs(request, request.values)
        if request.unused and not needs.stages:
            return
        if (after := request.under(needs)).stage or request.closing:
            vars(request).update(vars(after), status="pending")
        if request.stage and request.closing[:1] == ("accepted",):
            request.closing = ()
