"""Spares the tests' own process work that proves nothing."""

import gc
import os
from functools import cache

import httpcore2
import pytest

# The default looks for garbage every 700 objects, and each full pass reads every framework.
gc.set_threshold(20_000, 10, 10)

# Their files take longest, so they start first and no process is left to finish one alone.
_LONGEST = ("operations", "model", "upgrade", "handoffs", "access", "desk", "engines", "client")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {folder: place for place, folder in enumerate(_LONGEST)}
    items.sort(key=lambda item: places.get(item.path.parent.name, len(places)))


def pytest_collection():
    gc.disable()


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def _read_certificates_once():
    """Each httpx2 client would parse all the system's authorities, even for plain HTTP."""
    make = httpcore2.default_ssl_context
    usual = _trusted()
    kept = cache(make)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            httpcore2,
            "default_ssl_context",
            lambda **options: (kept if _trusted() == usual else make)(**options),
        )
        yield


def _trusted():
    return os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
