"""A restore loses nothing that the backup held, and lets nothing be done twice."""

import json
import stat
import zipfile

import pyrage
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from handoffs.actions.resuming import resume_handoff
from handoffs.actions.sweeping import sweep
from handoffs.audit.restoring import mark_restored, release_hold
from handoffs.domain.errors import Conflict
from handoffs.models import Alert, Endpoint, Event, Webhook
from handoffs.queries.site import site_state
from roles_app.site.operations import encrypted_files
from roles_app.site.settings.deployment import CannotRun
from tests.cast import ago, caller, decide, key_of, opened
from tests.harness import handrail
from tests.operations.installation import finish

FILE = b"%PDF-" + bytes(range(256)) * 100


def test_a_running_instance_is_restored_into_a_new_folder_and_pays_nothing_twice(
    stack, api, agent, clerk, installation, settings
):
    file = api(agent).post("/attachments", files={"file": ("receipt.pdf", FILE)}).data["id"]
    pending = opened(agent, attachments=[file])
    unused, used = decide(clerk, opened(agent)), decide(clerk, opened(agent))
    resume_handoff(used.id, actor=caller(agent))
    keys = key_of(agent), key_of(clerk)
    backup = installation.scratch / "backup.zip"
    handrail("backup", backup)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert "already exists" in handrail("backup", backup, check=False).stderr
    resume_handoff(unused.id, actor=caller(agent))  # It is paid after the backup was made.

    assert "need confirming again: 1" in installation.run("restore", backup).stdout
    assert (installation.folder / "secret.key").read_text().strip() == settings.SECRET_KEY
    server = installation.serve()
    bot, person = (installation.api(key, server) for key in keys)
    assert bot.post(f"/handoffs/{used.id}/resume").data["code"] == "already_resumed"
    for handoff in (pending, unused):
        assert person.get(f"/handoffs/{handoff.id}").data["restored_at"]
        finish(f"/handoffs/{handoff.id}", bot, person)
    assert person.get(f"/handoffs/{pending.id}/attachments/{file}").content == FILE

    assert "already running" in installation.refusal("restore", backup)
    assert "held after a restore" in installation.run("doctor", check=False).stdout
    assert "--reset-limits" in installation.run("restore", "--release").stdout
    installation.run("restore", "--reset-limits")
    log = installation.run("audit", "export").stdout.splitlines()
    assert {"site.restored", "site.released", "site.limits_reset"} <= {
        json.loads(line)["type"] for line in log
    }
    assert "intact" in installation.run("audit", "verify").stdout
    server.stop()
    assert "not empty" in installation.refusal("restore", backup)


def test_a_damaged_backup_restores_nothing_and_a_whole_one_then_does(
    transactional_db, agent, installation
):
    opened(agent)
    whole, damaged = installation.scratch / "whole.zip", installation.scratch / "damaged.zip"
    handrail("backup", whole)
    damaged.write_bytes(whole.read_bytes()[:-100])
    assert "not a whole Handrail backup" in installation.refusal("restore", damaged)

    # Sound SQL to the very end, where only the checksum tells.
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(damaged, "w") as copy:
        copy.writestr("manifest.json", source.read("manifest.json"))
        copy.writestr("database.sql", source.read("database.sql") + b"-- padding\n" * 200_000)
    damaged.write_bytes(damaged.read_bytes().replace(b"Arrived broken", b"Arrived intact"))
    assert "Bad CRC" in installation.refusal("restore", damaged)
    assert "possibly already done: 1" in installation.run("restore", whole).stdout


def test_expiry_is_held_until_released_and_then_people_get_time_to_look(agent):
    with ago(days=2):
        handoff = opened(agent)
    mark_restored(actor="test")
    sweep()
    handoff.refresh_from_db()
    assert (handoff.status, handoff.escalation_level) == ("pending", 2)

    release_hold(actor="admin@example.org")
    assert site_state().held_since is None
    assert not Alert.objects.filter(type="restored", resolved_at=None).exists()
    for minutes, status in ((14, "pending"), (16, "expired")):
        with ago(minutes=-minutes):
            sweep()
        handoff.refresh_from_db()
        assert handoff.status == status
    with pytest.raises(Conflict, match="Nothing is held"):
        release_hold(actor="admin@example.org")


def test_an_unused_approval_needs_its_whole_quorum_again_and_its_webhook_is_dropped(
    agent, clerk, teammate
):
    Endpoint.objects.create(agent=agent, url="http://127.0.0.1/unused", secret="whsec_x")
    handoff = opened(agent, "write-off", {"amount": 5})
    for person in (clerk, teammate):
        decide(person, handoff, answers={"ledger": "goodwill"})
    assert mark_restored(actor="test") == (0, 1)
    assert Webhook.objects.get().next_at is None
    assert decide(clerk, handoff, answers={"ledger": "goodwill"}).status == "pending"
    assert decide(teammate, handoff, answers={"ledger": "goodwill"}).status == "accepted"


def test_a_database_put_back_by_other_means_is_held_and_its_lost_tail_is_on_the_record(
    transactional_db, agent, settings
):
    opened(agent)
    settings.AUDIT_HEAD_FILE.write_text("99:abc\n")
    handrail("restore", "--in-place")
    assert site_state().held_since
    assert Event.objects.get(type="audit.rewound").data == {"lost_head": "99:abc"}
    handrail("audit", "verify")


def test_a_restore_never_replaces_the_keys_of_another_installation(transactional_db, installation):
    backup = installation.scratch / "backup.zip"
    handrail("backup", backup)
    installation.folder.mkdir()
    for name in ("secret.key", "audit.key", "encryption.key", "audit.head"):
        (installation.folder / name).write_text("theirs")
    assert "keys of another installation" in installation.refusal("restore", backup)
    assert (installation.folder / "encryption.key").read_text() == "theirs"


def test_an_encrypted_backup_is_restored_with_its_private_key(
    transactional_db, agent, installation
):
    opened(agent)
    backup, private, public = (installation.scratch / name for name in ("b.age", "id", "id.pub"))
    key = Ed25519PrivateKey.generate()
    private.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    line = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    public.write_bytes(line + b" me@laptop\r\n")
    handrail("backup", backup, "--encrypt-to", public)
    assert b"manifest.json" not in backup.read_bytes()
    restored = installation.run("restore", backup, "--identity", private)
    assert "possibly already done: 1" in restored.stdout


def test_an_encrypted_file_opens_only_whole_and_with_its_own_key(tmp_path):
    mine, other, public, path = (tmp_path / name for name in ("mine", "other", "public", "file"))
    key = pyrage.x25519.Identity.generate()
    mine.write_text(f"\ufeff# a comment\r\n{key}\r\n")
    other.write_text(str(pyrage.x25519.Identity.generate()))
    public.write_text(str(key.to_public()))
    with pytest.raises(CannotRun, match="must hold public keys"):
        encrypted_files.read_recipients([mine])
    recipients = encrypted_files.read_recipients([public])
    with path.open("wb") as file, encrypted_files.encrypting(file, recipients) as stream:
        stream.write(FILE * 20)

    def read(identity):
        with encrypted_files.decrypted(path, identity) as plain:
            plain.seek(0)
            return plain.read()

    assert read(mine) == FILE * 20
    for identity, said in ((None, "--identity"), (other, "decrypt"), (public, "private key")):
        with pytest.raises(CannotRun, match=said):
            read(identity)
    path.write_bytes(path.read_bytes()[:-70_000])
    with pytest.raises(CannotRun, match="Cannot decrypt"):
        read(mine)


def test_an_encrypted_file_that_cannot_be_finished_is_an_error():
    class Full:
        def write(self, data):
            raise OSError(28, "No space left on device")

    recipients = [pyrage.x25519.Identity.generate().to_public()]
    with (
        pytest.raises(CannotRun, match="Could not write"),
        encrypted_files.encrypting(Full(), recipients) as stream,
    ):
        stream.write(FILE * 20)
