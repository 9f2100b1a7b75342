"""What every command shares: the data folder, the private servers and one-line failures."""

import re
import stat
import subprocess
import sys

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from roles_app.site import cli
from roles_app.site.processes import children, private, schema
from roles_app.site.settings import deployment
from tests import cast
from tests.harness import CHECKOUT


def test_commands_that_start_together_share_one_server_and_leave_none(installation):
    folder = installation.scratch / ("a long, awkward name " * 6).strip()
    folder.mkdir(mode=0o700)
    commands = [installation.start("migrate", HANDRAIL_DATA_DIR=str(folder)) for _ in range(3)]
    assert [command.popen.wait(180) for command in commands] == [0, 0, 0]
    assert sum("Applied handoffs.0001" in command.output() for command in commands) == 1
    assert not private.Postgres(folder).running
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_check_needs_neither_django_nor_a_data_folder(installation):
    spec = installation.scratch / "refunds.yaml"
    spec.write_text(cast.REFUNDS)
    imports = installation.run("check", spec, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "roles_app.spec" in imports
    assert "django" not in imports
    assert not installation.folder.exists()


def test_importing_the_settings_makes_no_data_folder(installation):
    argv = [sys.executable, "-c", "import django; django.setup()"]
    subprocess.run(argv, env=installation.env, check=True)
    assert not installation.folder.exists()


def test_every_command_has_help():
    names = cli.main.list_commands(None)
    assert {"serve", "import", "audit", "doctor"} <= set(names)
    assert [name for name in names if not cli.main.get_command(None, name).help] == []


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("HANDRAIL_MAX_BODY_BYTES", "lots", "HANDRAIL_MAX_BODY_BYTES must be a whole number"),
        ("HANDRAIL_BASE_URL", "handrail.example.org", "HANDRAIL_BASE_URL must look like"),
        ("HANDRAIL_REDIS_URL", "localhost:6379", "HANDRAIL_REDIS_URL must look like"),
        (
            "HANDRAIL_DATABASE_URL",
            "mysql://me:hunter2@db/x",
            "HANDRAIL_DATABASE_URL must look like",
        ),
        ("HANDRAIL_DATABASE_URL", "postgresql://me:hunter2@/x?host={}", "Cannot use PostgreSQL"),
        ("HANDRAIL_DATABASE_URL", "postgresql://me:a@hunter2@/x?host={}", "percent-encode"),
        ("HANDRAIL_DATABASE_URL", "postgresql://:hunter2/a@/x?host={}", "percent-encode"),
        ("HANDRAIL_REDIS_URL", "redis://:hunter2/a@127.0.0.1/0", "percent-encode"),
        ("HANDRAIL_REDIS_URL", "redis://:hunter2#a@127.0.0.1/0", "percent-encode"),
        ("HANDRAIL_REDIS_URL", "redis://:hunter2;a@127.0.0.1/0", "percent-encode"),
        ("HANDRAIL_REDIS_URL", "redis://127.0.0.1:port/0", "HANDRAIL_REDIS_URL must look like"),
        ("HANDRAIL_REDIS_URL", "redis://127.0.0.1/handrail", "HANDRAIL_REDIS_URL must look like"),
        ("HANDRAIL_DELIVERY_LOG_DAYS", "36500", "HANDRAIL_DELIVERY_LOG_DAYS must be"),
        ("HANDRAIL_DATA_DIR", "{}/file/data", "Cannot use the data folder"),
    ],
)
def test_a_bad_setting_gets_one_line_without_the_password(installation, name, value, said):
    (installation.scratch / "file").touch()
    line = installation.refusal("migrate", **{name: value.format(installation.scratch)})
    assert said in line
    assert "hunter2" not in line


@pytest.mark.parametrize("command", ["backup x.zip", "audit verify", "audit export"])
def test_a_mistyped_folder_is_not_taken_for_an_empty_installation(installation, command):
    assert "There is no Handrail in" in installation.refusal(*command.split())
    assert not installation.folder.exists()


def test_an_older_handrail_refuses_a_newer_database(db):
    assert schema.unapplied() == []
    MigrationRecorder(connection).record_applied("handoffs", "9999_from_the_future")
    with pytest.raises(deployment.CannotRun, match="newer Handrail"):
        schema.unapplied()


def test_a_private_folder_ignores_the_configured_servers(installation):
    script = (
        "import sys; from roles_app.site.settings import deployment;"
        " deployment.use_private_folder(sys.argv[1]);"
        "print(deployment.database_url(), deployment.redis_url())"
    )
    elsewhere = {"HANDRAIL_DATABASE_URL": "postgresql://db/x", "HANDRAIL_REDIS_URL": "redis://r"}
    argv = [sys.executable, "-c", script, installation.folder]
    urls = subprocess.check_output(argv, env=children.environment() | elsewhere, text=True)
    assert urls.count(str(installation.folder)) == 2


def test_another_programs_celery_variables_are_ignored(installation):
    script = "from roles_app.site.processes.celery import app; print(app.conf.broker_write_url)"
    env = installation.env | {
        "CELERY_BROKER_URL": "memory://",
        "CELERY_BROKER_WRITE_URL": "memory://",
    }
    url = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert url.startswith(f"redis+socket://{installation.folder}")


def test_the_manual_lists_every_setting():
    source = "".join(path.read_text() for path in (CHECKOUT / "roles_app/site").rglob("*.py"))
    read = r'(?:env\.(?:text|number|flag|choice)\(\s*"|"HANDRAIL_)([A-Z_]+)"'
    names = {f"HANDRAIL_{name}" for name in re.findall(read, source)}
    assert len(names) > 30
    assert (
        names
        - set(re.findall(r"HANDRAIL_\w+", (CHECKOUT / "docs/reference/settings.md").read_text()))
        == set()
    )
