"""Secrets that must be read back, under a key that is not in the database.

A secret that is only ever compared, such as an agent's key, is stored as a hash instead.
"""

import base64
import hashlib
from functools import cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from handoffs.domain.errors import Refusal


class WrongKey(Refusal):
    status = 503

    def __init__(self) -> None:
        super().__init__(
            "wrong_encryption_key",
            "A stored secret was encrypted with another HANDRAIL_ENCRYPTION_KEY than this"
            " machine's. Ask whoever runs Handrail to try `handrail doctor`.",
        )


@cache
def _cipher(*keys: str) -> MultiFernet:
    """The first key encrypts, and any decrypts."""
    if not keys[0]:
        raise ImproperlyConfigured("There is no encryption key. Run any `handrail` command.")
    digests = (hashlib.sha256(b"handrail.encryption\0" + key.encode()).digest() for key in keys)
    return MultiFernet(Fernet(base64.urlsafe_b64encode(digest)) for digest in digests)


def encrypt(secret: str) -> str:
    return _cipher(settings.ENCRYPTION_KEY).encrypt(secret.encode()).decode()


def decrypt(stored: str) -> str:
    cipher = _cipher(settings.ENCRYPTION_KEY, *settings.OLD_ENCRYPTION_KEYS)
    try:
        return cipher.decrypt(stored.encode()).decode()
    except InvalidToken:
        raise WrongKey from None


def readable(stored: str) -> str | None:
    """For what must go on working after a key is lost, so that the secret can be replaced."""
    try:
        return decrypt(stored)
    except WrongKey:
        return None


def is_current(stored: str) -> bool:
    """Whether it can be read with no old key."""
    try:
        _cipher(settings.ENCRYPTION_KEY).decrypt(stored.encode())
    except InvalidToken:
        return False
    return True
