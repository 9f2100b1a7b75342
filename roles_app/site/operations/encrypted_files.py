"""Files in the age format, encrypted to a public key. Neither direction holds a file in memory."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyrage

from roles_app.site.settings import deployment

_MAGIC = b"age-encryption.org/"


def _lines(text: str) -> list[str]:
    lines = (line.strip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def read_recipients(files: Sequence[Path]) -> list[Any]:
    """Each file holds age or SSH public keys, one a line."""
    recipients = []
    for file in files:
        try:
            for line in _lines(file.read_text("utf-8-sig")) or [""]:
                kind = pyrage.ssh if line.startswith("ssh-") else pyrage.x25519
                recipients.append(kind.Recipient.from_str(line))
        except (pyrage.RecipientError, UnicodeError):
            raise deployment.CannotRun(
                f"{file} must hold public keys, which start with age1, ssh-ed25519 or ssh-rsa."
            ) from None
    return recipients


def _read_identities(file: Path) -> list[Any]:
    try:
        lines = _lines(file.read_text("utf-8-sig"))
        if lines and lines[0].startswith("-----BEGIN"):
            return [pyrage.ssh.Identity.from_buffer("\n".join([*lines, ""]).encode())]
        return [pyrage.x25519.Identity.from_str(line) for line in lines or [""]]
    except (pyrage.IdentityError, UnicodeError):
        raise deployment.CannotRun(
            f"{file} must hold an age or SSH private key that has no passphrase."
        ) from None


@contextmanager
def encrypting(file: IO[bytes], recipients: Sequence[Any]) -> Iterator[IO[bytes]]:
    """What is written to the stream reaches `file` encrypted. With no recipients it is `file`."""
    if not recipients:
        yield file
        return
    read_end, write_end = os.pipe()

    def encrypt() -> None:
        with open(read_end, "rb") as plain:
            pyrage.encrypt_io(plain, file, recipients)

    with ThreadPoolExecutor(1) as thread:
        encrypted = thread.submit(encrypt)
        try:
            with open(write_end, "wb") as stream:
                yield stream
        finally:
            if error := encrypted.exception():
                raise deployment.CannotRun(f"Could not write the encrypted file: {error}.")


@contextmanager
def decrypted(path: Path, identity: Path | None) -> Iterator[IO[bytes]]:
    """The file itself if it is not encrypted, or else a plain copy that has no name on the disk."""
    with path.open("rb") as file:
        is_encrypted = file.read(len(_MAGIC)) == _MAGIC
        file.seek(0)
        if identity is None and is_encrypted:
            raise deployment.CannotRun(
                f"{path} is encrypted. Name its private key with --identity."
            )
        if identity is None:
            yield file
            return
        if not is_encrypted:
            raise deployment.CannotRun(f"{path} is not encrypted. Leave --identity out.")
        with tempfile.TemporaryFile(dir=deployment.data_dir()) as plain:
            try:
                pyrage.decrypt_io(file, plain, _read_identities(identity))
            except (pyrage.DecryptError, OSError) as error:
                raise deployment.CannotRun(f"Cannot decrypt {path}: {error}.") from error
            yield plain
