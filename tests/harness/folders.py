"""Data folders with short paths, which leave nothing behind."""

import shutil
import tempfile
from pathlib import Path

from roles_app.site import home


def make():
    return Path(tempfile.mkdtemp(prefix="handrail-test-")).resolve()


def remove(folder):
    for run in folder.rglob("run"):
        if (link := home.socket_dir(run.parent)) != run:
            link.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
