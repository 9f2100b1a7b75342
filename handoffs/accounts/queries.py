"""Looking accounts up."""

from collections.abc import Iterable

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.db.models import Q, QuerySet

from handoffs import clock
from handoffs.accounts import cleaning
from handoffs.accounts.keys import hash_of
from handoffs.accounts.models import Key, Link, Team, User
from handoffs.domain.errors import Invalid, NotFound
from handoffs.domain.slas import MANAGERS


def person(email: str) -> User:
    try:
        return User.objects.get(email=cleaning.email(email))
    except (User.DoesNotExist, Invalid):
        raise NotFound("person") from None


def administrators() -> QuerySet[User]:
    return User.objects.filter(is_admin=True, is_active=True)


def is_last_administrator(user: User) -> bool:
    return list(administrators().values_list("id", flat=True)[:2]) == [user.id]


def team_rows() -> QuerySet[Team, tuple[str, str]]:
    return Team.objects.order_by("name").values_list("slug", "name")


def team_names(rows: Iterable[tuple[str, str]] | None = None) -> dict[str, str]:
    """Every team's name by its id, the built-in one last. `rows` are `team_rows`, if read."""
    return {**dict(team_rows() if rows is None else rows), MANAGERS: "Managers"}


def members(slug: str) -> QuerySet[User]:
    belongs = Q(is_manager=True) if slug == MANAGERS else Q(teams=slug)
    return User.objects.filter(belongs, is_active=True).order_by("email")


def may_use_password(user: User) -> bool:
    """Administrators always may, so that a broken provider cannot lock everyone out."""
    return user.is_admin or not (settings.OIDC and settings.OIDC["only"])


def has_second_factor(user: User) -> bool:
    return Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).exists()


def live_keys() -> QuerySet[Key]:
    unexpired = Q(expires_at=None) | Q(expires_at__gt=clock.now())
    return Key.objects.filter(unexpired, revoked_at=None).order_by("id")


def live_link(secret: str) -> Link | None:
    """Reading a link uses nothing up."""
    links = Link.objects.filter(hash=hash_of(secret), expires_at__gt=clock.now())
    link = links.select_related("user").first()
    if link is None:
        return None
    usable = link.user.is_active if link.user else not administrators().exists()
    return link if usable else None
