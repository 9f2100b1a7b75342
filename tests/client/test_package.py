"""The built wheel, in a new environment."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.client.support import PATIENT
from tests.harness import CHECKOUT

UV = [sys.executable, "-m", "uv", "--quiet", "--offline"]


def run(*command, **options):
    options = {"env": {}, "cwd": "/", "check": True, **options}
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENT, **options)


def build(project, folder):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    return Path(run(*command, cwd=project).stderr.split()[-1])


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build(CHECKOUT / "client", tmp_path_factory.mktemp("wheel"))


def install(folder, *wheels):
    """Installs with no registry: what the wheels declare is linked from this environment."""
    uv = [*UV, "--cache-dir", folder / "cache"]
    run(*uv, "venv", "--python", sys.executable, folder / "venv")
    run(*uv, "pip", "install", "--no-deps", "--python", folder / "venv", *wheels)
    [site] = folder.glob("venv/lib/*/site-packages")
    wanted = [(found, ()) for found in metadata.distributions(path=[str(site)])]
    linked = set()
    while wanted:
        needing, extras = wanted.pop()
        for needed in map(Requirement, needing.requires or ()):
            marker, key = needed.marker, (needed.name, *needed.extras)
            applies = not marker or any(marker.evaluate({"extra": e}) for e in ("", *extras))
            if applies and key not in linked:
                linked.add(key)
                found = metadata.distribution(needed.name)
                assert needed.specifier.contains(found.version), needed
                wanted.append((found, needed.extras))
                for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                    if not (site / name).exists():
                        (site / name).symlink_to(found.locate_file(name))
    return folder / "venv/bin"


def test_it_installs_alone_and_needs_neither_django_nor_celery(wheel, tmp_path, shop, web):
    programs = install(tmp_path, wheel)
    code = """
import handrail, handrail.testing, importlib.resources, importlib.util
assert not any(map(importlib.util.find_spec, ["django", "celery", "pydantic", "mcp"]))
assert importlib.resources.files("handrail").joinpath("py.typed").is_file()
print(handrail.Handrail().open("approve-refund", {"order_id": 1, "amount": 2}).status)
"""
    env = {"HANDRAIL_URL": web.url, "HANDRAIL_KEY": shop.key}
    assert run(programs / "python", "-c", code, env=env).stdout == "pending\n"
    assert "PreToolUse" in run(programs / "handrail-agent", "settings").stdout
    assert "`mcp` extra" in run(programs / "handrail-agent", "mcp", check=False).stderr


def test_it_installs_beside_the_server(wheel, tmp_path):
    programs = install(tmp_path, wheel, build(CHECKOUT, tmp_path))
    run(programs / "python", "-c", "from handrail import Handrail; import handoffs, roles_app")
    assert "serve" in run(programs / "handrail", "--help").stdout
    assert "gateway" in run(programs / "handrail-agent", "--help").stdout
