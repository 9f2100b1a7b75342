import pytest

from roles_app.actions import plans
from tests import cast
from tests.autonomy.airline import AIRLINE
from tests.gate.conftest import _answers_match_openapi  # noqa: F401
from tests.gate.helpers import Bot


@pytest.fixture
def bot(api):
    cast.apply(AIRLINE)
    return Bot(api, "airline", "agent")


@pytest.fixture
def desk(api, bot):
    return api(cast.make_user("desk@example.org", "desk"))


@pytest.fixture
def draws(monkeypatch):
    """Append True to have the next draw pick. With none left, no share under 100% picks."""
    coming = []
    monkeypatch.setattr(plans, "is_drawn", lambda share: coming.pop(0) if coming else share == 1)
    return coming
