"""The state of the installation.

It uses raw SQL, because every page and every sweep reads it.
"""

from datetime import timedelta

from handoffs import clock, db
from handoffs.models import Site
from handoffs.queries import pauses

STALLED_AFTER = timedelta(seconds=30)

_SITE = f"SELECT {db.columns(Site, 's')} FROM handoffs_site s"


def site_state() -> Site:
    return _site(db.query(_SITE))


def site_and_pauses() -> tuple[Site, list[pauses.Listed]]:
    """For every page's banners. It is one round trip while nothing is paused."""
    rows, [(any_paused,)] = db.together((_SITE, ()), (pauses.ANY_IN_FORCE, ()))
    return _site(rows), pauses.in_force() if any_paused else []


def _site(rows: db.Rows) -> Site:
    return db.build(Site, rows[0]) if rows else Site(id=1)


def sweep_has_stalled(site: Site | None = None) -> bool:
    swept_at = (site or site_state()).swept_at
    return swept_at is None or abs(clock.now() - swept_at) > STALLED_AFTER
