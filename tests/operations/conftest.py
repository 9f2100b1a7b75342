import pytest

from tests.operations.installation import Installation


@pytest.fixture
def installation():
    with Installation.make() as installation:
        yield installation
