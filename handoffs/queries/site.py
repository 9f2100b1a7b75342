"""The state of the installation."""

from datetime import timedelta

from handoffs import clock, db
from handoffs.models import Site

STALLED_AFTER = timedelta(seconds=30)

_SITE = f"SELECT {db.columns(Site, 's')} FROM handoffs_site s"


def site_state() -> Site:
    return next((db.build(Site, row) for row in db.query(_SITE)), Site(id=1))


def sweep_has_stalled(site: Site | None = None) -> bool:
    swept_at = (site or site_state()).swept_at
    return swept_at is None or abs(clock.now() - swept_at) > STALLED_AFTER
