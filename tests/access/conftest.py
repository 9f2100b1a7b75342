import pytest

from tests.access.world import build


@pytest.fixture
def world(api, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return build(api)
