"""The report, as the API gives it and the dashboard shows it."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field, computed_field

from handoffs.reports.periods import Unit

Verdict = Literal["too-few", "overconfident", "keep", "unclear", "could-relax"]


class Durations(BaseModel):
    """Working seconds from the opening. A percentile is within 1 s + 2% of the nearest rank."""

    count: int = 0
    p50: float | None = None
    p90: float | None = None


class Flow(BaseModel):
    opened: int = 0
    decided: int = Field(0, description="Ended by a person.")
    met: int = 0
    breached: int = 0
    escalated: int = Field(0, description="Counted once, at the first step.")

    @computed_field(description="met / (met + breached)")  # type: ignore[prop-decorator]
    @property
    def attainment(self) -> float | None:
        return self.met / (self.met + self.breached) if self.met or self.breached else None


class Totals(Flow):
    pending: int = Field(0, description="Now, whatever the period.")
    at_risk: int = Field(0, description="Pending now, past the warning and not yet due.")
    overdue: int = Field(0, description="Pending now, past the deadline.")
    unresumed: int = Field(0, description="Accepted, and not resumed as of now.")
    failed: int = Field(0, description="Accepted in the period, and reported as failed.")
    withdrawn: int = Field(0, description="Counted once, when a vote was last taken back.")
    corrected: int = Field(0, description="Marked as wrong in the period.")
    expired: int = 0
    cancelled: int = 0
    fallback: int = 0
    time_to_claim: Durations = Field(default_factory=Durations)
    time_to_decide: Durations = Field(default_factory=Durations)
    time_held: Durations = Field(
        default_factory=Durations, description="For holds and questions. The others leave it out."
    )


class WorkflowTotals(Totals):
    workflow: str


class KindTotals(Totals):
    workflow: str
    kind: str
    name: str


class TeamTotals(Totals):
    team: str


class FlowStep(Flow):
    start: datetime
    end: datetime


class AgeBand(BaseModel):
    age: str
    pending: int = 0
    at_risk: int = 0
    overdue: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def on_time(self) -> int:
        return self.pending - self.at_risk - self.overdue


class Upcoming(BaseModel):
    id: UUID
    workflow: str
    kind: str
    name: str
    title: str
    team: str
    due_at: datetime


class Reached(BaseModel):
    reached: str = Field(description="The last team that they were escalated to.")
    escalated: int


class Load(BaseModel):
    reviewer: str
    decided: int = Field(0, description="Each voter of a quorum counts.")
    holding: int = 0


class EditedField(BaseModel):
    field: str
    handoffs: int


class Agreement(BaseModel):
    workflow: str
    kind: str
    name: str
    band: str
    decisions: int = 0
    unchanged: int = 0
    edited: int = 0
    overruled: int = 0
    failed: int = 0
    corrected: int = 0
    unchanged_low: float = Field(0, description="The 95% Wilson interval of the share unchanged.")
    unchanged_high: float = 1
    edited_fields: list[EditedField] = Field([], description="The ten most edited.")
    verdict: Verdict = "too-few"
    advice: str = ""


class SlaReport(BaseModel):
    start: datetime = Field(serialization_alias="from")
    end: datetime = Field(serialization_alias="to", description="The first instant after it.")
    time_zone: str
    as_of: datetime
    totals: Totals
    by_workflow: list[WorkflowTotals]
    by_kind: list[KindTotals]
    by_team: list[TeamTotals]
    step: Unit
    series: list[FlowStep]
    backlog: list[AgeBand]
    next_to_breach: list[Upcoming]
    escalations: list[Reached]
    reviewers: list[Load] = Field(description="Only a manager is shown other people.")
    agreement: list[Agreement]
