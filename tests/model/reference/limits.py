"""Rate limits and delegation budgets while time passes. See docs/build/roles.md.

A call or a delegation of more than 5 needs a person. Times are in minutes.
"""

from dataclasses import dataclass

HOUR, DAY = 60, 24 * 60


@dataclass
class Request:
    is_delegation: bool
    run: str
    status: str  # pending, accepted, used, open, delivered, cancelled or refused
    opened_at: int
    counted_at: int
    spent: tuple = (-DAY, 0)  # When it reported, and how much.


class Limits:
    def __init__(self, limits, budget, expiry):
        self.limits, self.budget, self.expiry = limits, budget, expiry
        self.requests, self.now = {}, 0

    def state(self):
        return [n for n, request in self.requests.items() if request.status == "pending"]

    def _calls(self):
        return [r for r in self.requests.values() if not r.is_delegation and r.status != "refused"]

    def _hour_is_full(self):
        in_hour = sum(self.now - call.counted_at < HOUR for call in self._calls())
        return in_hour >= self.limits["max_per_hour"]

    def _is_spent(self):
        reports = (request.spent for request in self.requests.values())
        return sum(n for at, n in reports if self.now - at < DAY) >= self.budget[self.currency]

    @property
    def currency(self):
        return "max_cost" if "max_cost" in self.budget else "max_tokens"

    def _start(self, number, is_delegation, run, amount):
        status = "pending" if amount > 5 else "open" if is_delegation else "used"
        self.requests[number] = Request(is_delegation, run, status, self.now, self.now)
        return "pending" if amount > 5 else "allow"

    def call(self, number, run, amount):
        in_run = sum(call.run == run for call in self._calls())
        if self._hour_is_full() or in_run >= self.limits["max_per_run"]:
            return "deny"
        return self._start(number, False, run, amount)

    def delegate(self, number, run, amount):
        given = [r for r in self.requests.values() if r.is_delegation and r.status != "rejected"]
        busy = sum(r.status in ("pending", "open") for r in given)
        today = sum(self.now - r.opened_at < DAY for r in given)
        if busy >= self.budget["max_concurrent"] or today >= self.budget["max_daily"]:
            return "deny"
        return "deny" if self._is_spent() else self._start(number, True, run, amount)

    def vote(self, number, approve):
        request = self.requests[number]
        if request.is_delegation:
            request.status = "rejected" if self._is_spent() or not approve else "open"
        else:
            request.status = "accepted" if approve else "refused"
        return request.status in ("open", "accepted")

    def resume(self, number):
        """A call that has waited for longer than the window counts again."""
        call = self.requests[number]
        if self.now - call.counted_at >= HOUR:
            if self._hour_is_full():
                return False
            call.counted_at = self.now
        call.status = "used"
        return True

    def cancel(self, number):
        request = self.requests[number]
        request.status = "cancelled" if request.is_delegation else "refused"

    def deliver(self, number, amount):
        self.requests[number].status, self.requests[number].spent = "delivered", (self.now, amount)

    def wait(self, minutes):
        self.now += minutes
        for request in self.requests.values():
            if request.status == "pending" and self.now - request.opened_at >= self.expiry:
                request.status = "rejected" if request.is_delegation else "refused"
