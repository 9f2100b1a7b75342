import pytest

from tests.admin.provider import running
from tests.harness import browser_of


@pytest.fixture(autouse=True)
def _quick_hashing(request, settings):
    """Unless a real web process has to check the password."""
    if not {"web", "make_stack", "make_page"} & set(request.fixturenames):
        settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def office(admin):
    """The administrator's browser."""
    return browser_of(admin)


@pytest.fixture(scope="module")
def provider():
    with running() as provider:
        yield provider
