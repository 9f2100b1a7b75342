"""The checkout, and data folders with short paths that leave nothing behind."""

import shutil
import tempfile
from pathlib import Path

from roles_app.site.settings import deployment

CHECKOUT = Path(__file__).resolve().parents[2]


def make():
    return Path(tempfile.mkdtemp(prefix="handrail-test-")).resolve()


def remove(folder):
    for run in folder.rglob("run"):
        if (link := deployment.socket_dir(run.parent)) != run:
            link.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
