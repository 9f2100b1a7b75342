import pytest

from tests.gate.conftest import _answers_match_openapi  # noqa: F401
from tests.waiting.permits import Permits


@pytest.fixture
def office(api):
    return Permits(api)
