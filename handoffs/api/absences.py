"""Being away."""

from datetime import datetime

from ninja import Router
from pydantic import AwareDatetime, Field

from handoffs.accounts.models import User
from handoffs.actions.absences import come_back, go_away
from handoffs.api.http import ApiResponse, Request, person_of, responses
from handoffs.api.schemas import Out
from handoffs.domain.requests import Name, Strict

router = Router(tags=["Being away"])


class Leaving(Strict):
    until: AwareDatetime = Field(strict=False)
    cover: Name | None = Field(None, description="The email of whoever takes over their claims.")


class Absence(Out):
    email: str
    until: datetime | None
    cover: str | None


ABSENCE = responses({200: Absence})


def _answer(user: User) -> ApiResponse:
    return ApiResponse({"email": user.email, "until": user.away_until, "cover": user.cover})


@router.post("/me/away", response=ABSENCE)
def be_away(request: Request, body: Leaving) -> ApiResponse:
    """Frees your claims, or passes them to `cover` where that person may decide them."""
    return mark_someone_away(request, person_of(request).email, body)


@router.delete("/me/away", response=ABSENCE)
def be_back(request: Request) -> ApiResponse:
    return mark_someone_back(request, person_of(request).email)


@router.post("/people/{email}/away", response=ABSENCE)
def mark_someone_away(request: Request, email: str, body: Leaving) -> ApiResponse:
    """For managers."""
    return _answer(go_away(email, until=body.until, cover=body.cover, actor=person_of(request)))


@router.delete("/people/{email}/away", response=ABSENCE)
def mark_someone_back(request: Request, email: str) -> ApiResponse:
    """For managers."""
    return _answer(come_back(email, actor=person_of(request)))
