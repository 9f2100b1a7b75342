"""After a `git pull`, the release may still be serving its database."""

import json
import zipfile

import psycopg
import pytest

from tests.upgrade.support import RELEASES
from tests.upgrade.test_released_data import Site


def state(database):
    with psycopg.connect(database) as link:
        migrations = link.execute("SELECT app, name FROM django_migrations").fetchall()
        return sorted(migrations), link.execute("SELECT count(*) FROM handoffs_event").fetchone()


@pytest.mark.parametrize("release", RELEASES)
def test_it_is_backed_up_as_it_is_and_only_migrated_on_purpose_with_its_own_keys(
    release, empty_database, installation
):
    Site(release, installation).put_in_place(empty_database)
    before = state(empty_database)
    installation.run("backup", "backup.zip")
    with zipfile.ZipFile(installation.scratch / "backup.zip") as backup:
        manifest = json.loads(backup.read("manifest.json"))
    assert (manifest["format"], list(map(tuple, manifest["migrations"]))) == (1, before[0])

    assert "older Handrail" in installation.refusal("audit", "verify")
    wrong = {"HANDRAIL_AUDIT_KEY": "a guess", "HANDRAIL_ENCRYPTION_KEY": "a guess"}
    assert "The audit key is not" in installation.refusal("migrate", **wrong)
    doctor = installation.run("doctor", check=False, **wrong)
    assert doctor.returncode == 1
    for said in ("older Handrail", "The audit key is not", "The encryption key is not"):
        assert said in doctor.stdout
    assert state(empty_database) == before
