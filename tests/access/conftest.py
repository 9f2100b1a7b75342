from datetime import timedelta

import pytest

from tests.access.world import build


@pytest.fixture
def world(api, settings, monkeypatch):
    # Nothing sweeps during a walk, and /readyz must go on answering 200.
    monkeypatch.setattr("handoffs.queries.site.STALLED_AFTER", timedelta(hours=1))
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return build(api)
