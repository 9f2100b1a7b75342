"""Passwords, codes and reading the record."""

import base64
import hashlib
import hmac
import re
import struct
import time

from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret

from handoffs.models import Event, EventContent

PASSWORD = "gravel lantern orchard"
NEW_PASSWORD = "pewter kestrel harbour"


def with_password(user):
    user.set_password(PASSWORD)
    user.save()
    return user


def give_second_factor(user):
    """The user, with `totp_key` and `codes`."""
    user.totp_key = generate_totp_secret()
    TOTP.activate(user, user.totp_key)
    user.codes = RecoveryCodes.activate(user).get_unused_codes()
    return user


def log_in(client, email, password=PASSWORD, **extra):
    return client.post("/accounts/login/", {"login": email, "password": password}, **extra)


def signed_in_as(client):
    response = client.get("/me/")
    return response.wsgi_request.user.email if response.status_code == 200 else None


def new_password(password=NEW_PASSWORD, **fields):
    return {"password": password, "again": password, **fields}


def totp(secret, steps_ahead=0):
    """RFC 6238, written apart from the library under test."""
    counter = struct.pack(">Q", int(time.time()) // 30 + steps_ahead)
    digest = hmac.digest(base64.b32decode(secret), counter, hashlib.sha1)
    number = int.from_bytes(digest[digest[-1] & 15 :][:4]) & 0x7FFFFFFF
    return f"{number % 10**6:06}"


def events(type):
    return list(Event.objects.filter(type=type).order_by("id"))


def the_record():
    """Every word of the audit log."""
    return repr([*Event.objects.values(), *EventContent.objects.values()])


def shown(response, id):
    """A secret that a page shows once."""
    return re.search(rf'<code id="{id}">([^<]+)', response.text)[1]
