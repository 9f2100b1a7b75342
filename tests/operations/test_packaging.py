"""Installed outside the checkout, Handrail runs the main job."""

import os
import pwd
import re
import shutil
import subprocess

import httpx2
import pytest
import uv

from roles_app.site.processes import private, programs
from roles_app.site.settings import deployment
from tests.harness import CHECKOUT
from tests.operations.installation import alive, finish, open_refund

SOURCE = "pyproject.toml README.md LICENSE roles_app handoffs templates static examples"


def run(*argv, **options):
    result = subprocess.run(
        list(map(str, argv)), capture_output=True, text=True, umask=0o022, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr


def copy_source(folder):
    folder.mkdir()
    for name in SOURCE.split():
        if (CHECKOUT / name).is_dir():
            shutil.copytree(
                CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(CHECKOUT / name, folder)


def as_wheel(source):
    run(uv.find_uv_bin(), "build", "--wheel", "--out-dir", source / "dist", source)
    return next((source / "dist").glob("*.whl"))


def as_git_url(source):
    identity = "-c user.name=Test -c user.email=test@example.org -c commit.gpgsign=false"
    for command in ("init", "add .", f"{identity} commit -m Snapshot"):
        run("git", *command.split(), cwd=source)
    return f"git+file://{source}"


def become_an_ordinary_user(installation):
    """With a home folder of their own, in which the default data folder then is."""
    del installation.env["HANDRAIL_DATA_DIR"]
    house = installation.scratch / "home"
    house.mkdir(mode=0o700)
    installation.env |= {"HOME": str(house), "XDG_DATA_HOME": ""}
    installation.env["HANDRAIL_CACHE_DIR"] = str(deployment.cache_dir())
    installation.folder = house / ".local/share/handrail"
    if os.geteuid() == 0:
        programs.find("postgresql", private.POSTGRES_VERSION)
        programs.find("redis-server", private.REDIS_VERSION)
        user = pwd.getpwnam("nobody")
        os.chown(house, user.pw_uid, user.pw_gid)
        installation.scratch.chmod(0o755)
        installation.options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


@pytest.mark.parametrize(("python", "package"), [("3.11", as_wheel), ("3.13", as_git_url)])
def test_an_ordinary_user_runs_the_main_job_from_an_installed_package(
    installation, python, package
):
    source, venv = installation.scratch / "source", installation.scratch / "venv"
    copy_source(source)
    run(uv.find_uv_bin(), "venv", "--python", programs.find("python", python) / "python", venv)
    pins = ("--constraint", CHECKOUT / "requirements.txt")
    install = (uv.find_uv_bin(), "pip", "install", "--compile-bytecode", "--python", venv)
    run(*install, *pins, package(source))
    shutil.rmtree(source)

    installation.program = [str(venv / "bin" / "handrail")]
    del installation.env["PYTHONPATH"], installation.env["DJANGO_SETTINGS_MODULE"]
    become_an_ordinary_user(installation)
    server = installation.serve()
    agent, clerk = (installation.api(key, server) for key in installation.enrol())
    finish(open_refund(agent), agent, clerk)

    with httpx2.Client(base_url=server.url, trust_env=False, timeout=60) as pages:
        assets = re.findall(r'"(/static/[^"]+)"', pages.get("/", follow_redirects=True).text)
        assert {pages.get(asset).status_code for asset in assets} == {200}
    assert (installation.folder / "postgres").is_dir()
    family = server.descendants()
    assert 0 not in {process.uids().real for process in family}
    assert server.stop() == 0
    assert not alive(family)
