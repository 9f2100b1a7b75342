"""One stage's clock, wound on a minute at a time. See docs/use/waiting.md.

Times are minutes since a midnight, and so are an SLA's durations.
"""

from bisect import bisect_right
from copy import copy
from dataclasses import dataclass

GRACE = 15
NEVER = 10**6


def is_open(sla, minute):
    """The one calendar is closed for every third hour."""
    return "calendar" not in sla or minute // 60 % 3 != 2


@dataclass
class Clock:
    sla: dict
    due_by: int  # From `due_from`.
    added: tuple = ()  # The team for `outside_hours`.
    worked: tuple = ()  # The end of each minute that has counted.
    stood: int = 0
    late: tuple = ()  # When `due_by` came, and the end of each open minute since, held or not.
    extended: int = 0
    grace: int = 0
    held_until: int = 0
    asked: bool = False  # A question from this stage is open.
    breached: bool = False
    escalated: bool = False

    @classmethod
    def start(cls, slas, name, now, payload):
        sla, added = slas[name], ()
        due_by = payload.get(sla.get("due_from")) or NEVER
        if not is_open(sla, now) and "outside_hours" in sla:
            sla = slas[sla["outside_hours"]]
            added = (sla["team"],)
        return cls(sla, due_by, added, late=(now,) * (due_by <= now))

    @property
    def can_stand(self):
        return self.stood < self.sla.get("max_hold", 0)

    def stands(self, now):
        return (now < self.held_until or self.asked) and self.can_stand

    def stop_waiting(self):
        self.held_until, self.asked = 0, False

    def tick(self, now, stands):
        """The minute that begins at `now` passes."""
        counts = is_open(self.sla, now) and not stands
        self.stood += is_open(self.sla, now) and stands
        self.worked += (now + 1,) * counts
        self.grace -= counts
        if is_open(self.sla, now) if self.late else now + 1 == self.due_by:
            self.late += (now + 1,)

    def ring(self):
        """What has come due happens. Says whether the handoff expires."""
        self.breached |= self._is_past(0)
        self.escalated |= any(self._is_past(step["after"]) for step in self.sla.get("escalate", []))
        return self.grace <= 0 and self._is_past(self.sla.get("expire_after", NEVER))

    def deadline(self, now):
        """As it will be if nobody does anything more."""
        ahead = copy(self)
        while not ahead._is_past(0):
            ahead.tick(now, ahead.stands(now))
            now += 1
        return ahead._due()

    @property
    def teams(self):
        return {*self.added, *(e["to"] for e in self.sla.get("escalate", []) if self.escalated)}

    def _due(self):
        """The deadline, once it has come."""
        by_sla = self.worked[self.sla["within"] + self.extended - 1 :][:1]
        return min(by_sla + self.late[self.extended :][:1], default=None)

    def _is_past(self, minutes):
        due = self._due()
        return due is not None and len(self.worked) - bisect_right(self.worked, due) >= minutes
