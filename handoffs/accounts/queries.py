"""Looking accounts up."""

from django.db.models import Q, QuerySet

from handoffs import clock
from handoffs.accounts import cleaning
from handoffs.accounts.keys import hash_of
from handoffs.accounts.models import Key, Link, User
from handoffs.domain.errors import Invalid, NotFound


def person(email: str) -> User:
    try:
        return User.objects.get(email=cleaning.email(email))
    except (User.DoesNotExist, Invalid):
        raise NotFound("person") from None


def administrators() -> QuerySet[User]:
    return User.objects.filter(is_admin=True, is_active=True)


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
