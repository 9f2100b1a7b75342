import pytest

from tests.cast import apply, make_agent
from tests.conduct.specs import OFFICE
from tests.gate.conftest import _answers_match_openapi  # noqa: F401


@pytest.fixture
def office(db):
    return apply(OFFICE)


@pytest.fixture
def secretary(office, api):
    return api(make_agent("secretary-bot", "office", ["secretary"]))


@pytest.fixture
def archivist(office, api):
    return api(make_agent("archive-bot", "office", ["archivist"]))
