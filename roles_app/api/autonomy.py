"""Spot-check plans and standing approvals."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from ninja import Router
from pydantic import Field

from handoffs.api.http import ApiResponse, Request, person_of, responses
from handoffs.api.schemas import Out
from handoffs.domain.requests import Name, Strict
from roles_app.actions.grants import revoke_grant
from roles_app.actions.plans import reset_plan
from roles_app.queries.autonomy import grant_document, live_grants, standing_document, standings

router = Router(tags=["Roles: earned autonomy"])

MOST_GRANTS = 1000


class Plan(Out):
    id: str = Field(description="The tool's id, or the handoff's.")
    kind: str
    workflow: str
    role: str
    agent: str
    when: str | None
    after: int
    sample: float
    outgoing_limit: float = Field(description="The most that is wrong and unreviewed, on average.")
    worst_limit: float = Field(description="The same, if it goes wrong whenever checks relax.")
    state: Literal["reviewing", "sampling"]
    streak: int
    reviewed: int
    unreviewed: int
    waiting: int = Field(description="Undecided picks. While there are any, every call is picked.")
    to_catch_up: int = Field(description="Approvals still needed, after a pick was not decided.")
    restarted_at: datetime | None
    restart_cause: str | None


class Plans(Out):
    items: list[Plan]


class Grant(Out):
    id: UUID = Field(description="That of the handoff with which it was given.")
    workflow: str
    run_id: str
    agent: str
    tool: str
    any: list[str]
    at_most: list[str]
    granted_by: str
    granted_at: datetime
    expires_at: datetime
    max_uses: int
    uses: int
    revoked_at: datetime | None


class Grants(Out):
    items: list[Grant]


class Reset(Strict):
    workflow: Name | None = None
    role: Name | None = None
    agent: Name | None = None


@router.get("/autonomy", response=responses({200: Plans}))
def list_the_plans(request: Request) -> ApiResponse:
    """One item for each plan and agent: an agent's own, a person's teams', or a manager's all."""
    return ApiResponse({"items": [standing_document(each) for each in standings(request.auth)]})


@router.post("/autonomy/{path:id}/reset", response=responses({200: Plans}))
def reset_a_plan(request: Request, id: str, body: Reset | None = None) -> ApiResponse:
    """For managers. People review every call again, for all agents unless the body narrows it."""
    found = reset_plan(id, actor=person_of(request), **(body or Reset()).model_dump())
    return ApiResponse({"items": [standing_document(each) for each in found]})


@router.get("/grants", response=responses({200: Grants}))
def list_the_grants(request: Request, run_id: str | None = None) -> ApiResponse:
    """The newest 1,000 live standing approvals whose handoffs you may see."""
    found = live_grants(request.auth).filter(**({"handoff__run_id": run_id} if run_id else {}))
    return ApiResponse({"items": [grant_document(grant) for grant in found[:MOST_GRANTS]]})


@router.post("/grants/{uuid:id}/revoke", response=responses({200: Grant}))
def revoke_a_grant(request: Request, id: UUID) -> ApiResponse:
    """For its giver, or a manager. The approval of the first call stands."""
    return ApiResponse(grant_document(revoke_grant(id, actor=person_of(request))))
