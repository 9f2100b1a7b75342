"""A measured figure beside its target."""

from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    target: str
    met: bool
    note: str = ""

    @classmethod
    def under(cls, name, value, limit, note=""):
        return cls(name, value, f"under {limit}", value < limit, note)

    def __str__(self):
        verdict = "met" if self.met else "MISSED"
        return f"| {self.name} | {self.value:.1f} | {self.note} | {self.target} | {verdict} |"


HEADING = "| Figure | Handrail | Beside it | Target | |\n|---|---|---|---|---|"
