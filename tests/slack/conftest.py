import pytest

from tests.slack.fixtures import _workspace, slack  # noqa: F401
from tests.slack.office import Office


@pytest.fixture
def office(slack, api):  # noqa: F811
    return Office(slack, api)
