"""The TypeScript client, built in a copy of its folder. As a program, it rewrites `api.ts`."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.client import npm

SOURCE = Path(__file__).resolve().parents[2] / "client-ts"
API_TYPES = SOURCE / "src/api.ts"


def copy(folder):
    """Gives a copy in `folder`. What is in that folder finds the pinned packages above it."""
    (folder / "node_modules").symlink_to(npm.modules(SOURCE))
    left_out = shutil.ignore_patterns("node_modules", "dist", "*.tgz")
    return shutil.copytree(SOURCE, folder / "client-ts", ignore=left_out)


def api_types(project):
    """The types of the schemas that the client names, and of those that they refer to."""
    from roles_app.site.http.api import _openapi

    document = json.loads(_openapi())
    schemas = document["components"]["schemas"]
    code = "".join(path.read_text() for path in (project / "src").rglob("*.ts"))
    used = set(re.findall(r'Schemas\["(\w+)"\]', code))
    while new := {*re.findall(r'/schemas/(\w+)"', json.dumps([schemas[n] for n in used]))} - used:
        used |= new
    document |= {"paths": {}, "components": {"schemas": {n: schemas[n] for n in sorted(used)}}}
    command = [npm.node(), project / "scripts/api-types.ts"]
    return subprocess.check_output(command, input=json.dumps(document), text=True, timeout=120)


if __name__ == "__main__":
    from roles_app.site import cli

    cli.set_up_django()
    with tempfile.TemporaryDirectory() as name:
        API_TYPES.write_text(api_types(copy(Path(name))))
