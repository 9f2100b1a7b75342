"""A missing or wrong key stops Handrail before it has written anything."""

import pytest

from handoffs.audit.models import KeyFingerprint
from handoffs.models import Event
from roles_app.site.operations import keys
from roles_app.site.settings import deployment
from tests.harness import handrail


@pytest.mark.parametrize("name", ["secret", "audit", "encryption"])
@pytest.mark.parametrize("sign", ["postgres", "audit.head", "address"])
@pytest.mark.parametrize("emptied", [False, True])
def test_a_used_folder_gets_no_new_key_unless_one_is_declared_lost(
    tmp_path, monkeypatch, name, sign, emptied
):
    monkeypatch.setenv("HANDRAIL_DATA_DIR", str(tmp_path))
    deployment.prepare()
    (tmp_path / sign).touch()
    file = tmp_path / f"{name}.key"
    file.write_text("\n") if emptied else file.unlink()
    with pytest.raises(deployment.CannotRun, match=f"{name}.key is missing"):
        deployment.prepare()
    assert file.exists() == emptied
    deployment.prepare(lost_keys=[name])
    assert len(file.read_text()) > 50


@pytest.mark.parametrize("name", ["AUDIT", "ENCRYPTION"])
def test_a_key_can_be_changed_only_with_the_earlier_one_at_hand(db, monkeypatch, name):
    earlier = deployment.key(f"HANDRAIL_{name}_KEY")
    monkeypatch.setenv(f"HANDRAIL_{name}_KEY", "a new key")
    assert list(keys.wrong()) == [name.lower()]
    monkeypatch.setenv(f"HANDRAIL_OLD_{name}_KEYS", earlier)
    keys.require()
    keys.remember()
    monkeypatch.delenv(f"HANDRAIL_OLD_{name}_KEYS")
    assert keys.wrong() == {}
    monkeypatch.delenv(f"HANDRAIL_{name}_KEY")
    assert list(keys.wrong()) == [name.lower()]


def test_serve_refuses_a_wrong_key_until_the_right_one_is_declared_lost(transactional_db):
    other = {"HANDRAIL_AUDIT_KEY": "another machine's"}
    before = list(KeyFingerprint.objects.values_list())
    refused = handrail("serve", "--port", 0, env=other, check=False)
    assert (refused.returncode, "The audit key is not" in refused.stderr) == (1, True)
    assert (list(KeyFingerprint.objects.values_list()), Event.objects.count()) == (before, 0)
    handrail("migrate", "--lost-key", "audit", env=other)
    assert Event.objects.get(type="key.lost").data == {"key": "audit"}
    assert list(keys.wrong()) == ["audit"]


def test_every_missing_key_is_named_and_none_is_made_until_all_are_declared_lost(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("HANDRAIL_DATA_DIR", str(tmp_path))
    (tmp_path / "address").touch()
    with pytest.raises(deployment.CannotRun, match=r"audit\.key is missing.*encryption\.key is"):
        deployment.prepare(lost_keys=["secret"])
    assert list(tmp_path.glob("*.key")) == []
    deployment.prepare(lost_keys=["secret", "audit", "encryption"])
    assert len(list(tmp_path.glob("*.key"))) == 3
