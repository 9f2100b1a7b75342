"""`./run`, around a stand-in project that has no dependencies to download."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import CHECKOUT


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "my projects" / "handrail"
    (root / "roles_app" / "site").mkdir(parents=True)
    main = "import os, sys; print(os.getcwd(), sys.argv[1:]); sys.exit(3)"
    (root / "roles_app" / "site" / "__main__.py").write_text(main)
    (root / "requirements.txt").write_text("pip\n")
    shutil.copy(CHECKOUT / "run", root)
    return root


def run(checkout, *arguments, python=sys.executable):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {"HANDRAIL_PYTHON": python, "PIP_NO_INDEX": "1"}
    argv = [checkout / "run", *arguments]
    return subprocess.run(argv, cwd=checkout.parent, env=env, capture_output=True, text=True)


def test_it_installs_once_and_again_only_when_the_requirements_change(checkout):
    with ThreadPoolExecutor() as threads:
        first = list(threads.map(lambda _: run(checkout, "check", "a b.yaml"), range(2)))
    answer = (3, f"{checkout.parent} ['check', 'a b.yaml']\n")
    assert [(each.returncode, each.stdout) for each in first] == [answer, answer]
    assert sum("Installing" in each.stderr for each in first) == 1
    assert run(checkout).stderr == ""

    (checkout / "requirements.txt").write_text("pip==0.0.0\n")
    for _ in range(2):  # A failed install is not remembered as done.
        failed = run(checkout)
        assert (failed.returncode, failed.stdout) == (1, "")
        assert "Could not install the dependencies" in failed.stderr


def stand_in(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return str(folder / name)


def python_that_claims(version, folder, name):
    """It runs `-c CODE` as if it were that version."""
    claim = f"import sys; sys.version_info = {version}"
    return stand_in(folder, name, f'exec {sys.executable} -c "{claim}; $2"')


@pytest.mark.parametrize("version", [(3, 10, 9), (3, 15, 0)])
def test_it_says_which_python_it_needs(checkout, tmp_path, version):
    result = run(checkout, python=python_that_claims(version, tmp_path, "python3"))
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Handrail needs Python 3.11 to 3.14.")


def test_it_passes_over_a_python_that_is_too_new_and_lists_nothing_that_is_installed(
    checkout, tmp_path, monkeypatch
):
    python_that_claims((3, 15, 0), tmp_path, "python3")
    stand_in(tmp_path, "python3.14", f'exec {sys.executable} "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    result = run(checkout, python="")
    assert (result.returncode, "already satisfied" in result.stderr) == (3, False)


def test_on_alpine_it_says_what_it_needs(checkout, tmp_path, monkeypatch):
    stand_in(tmp_path, "ldd", "echo 'musl libc (x86_64)' >&2; exit 1")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert "needs a Linux with glibc" in run(checkout).stderr
