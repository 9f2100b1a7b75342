"""Points every test at a private data folder before Django reads its settings."""

import atexit
import os
import signal

import pytest
from django.conf import settings

from roles_app.site import cli
from roles_app.site.settings import deployment
from tests.harness import folders

if settings.configured:
    raise pytest.UsageError("Unset DJANGO_SETTINGS_MODULE: the tests would use your own database.")

for name in [name for name in os.environ if name.startswith("HANDRAIL_")]:
    if name not in ("HANDRAIL_CACHE_DIR", "HANDRAIL_CONDA_CHANNEL"):
        del os.environ[name]
_folder = folders.make()
atexit.register(folders.remove, _folder)
# So that a run that is told to stop still cleans up.
signal.signal(signal.SIGTERM, signal.default_int_handler)
deployment.use_private_folder(_folder)
deployment.prepare()
os.environ |= {"HANDRAIL_LOG_FORMAT": "text", "HANDRAIL_LOG_ERROR_TEXT": "true"}

# Playwright keeps an event loop running in the test's thread, where Django would refuse queries.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
cli.set_up_django()
# With this set, pytest-django reads the settings before this file has run, also in xdist's workers.
del os.environ["DJANGO_SETTINGS_MODULE"]

pytest_plugins = [
    "tests.harness.database",
    "tests.harness.fixtures",
    "tests.harness.thrift",
    "tests.cast",
    "tests.delivery.fixtures",
]
