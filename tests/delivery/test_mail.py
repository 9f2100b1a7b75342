"""Mail through the outbox, and its settings."""

import json
import runpy
import socket
from urllib.parse import parse_qsl

import pytest
from aiosmtpd.smtp import AuthResult
from django.core.exceptions import ImproperlyConfigured
from django.core.mail import send_mail

from handoffs.delivery import health
from handoffs.delivery.mail_queue import queue_mail
from handoffs.delivery.models import Message
from handoffs.delivery.sending import oauth
from handoffs.models import Alert
from roles_app.site.settings import mail as mail_settings
from tests.delivery.receivers import reply
from tests.delivery.support import tick

pytestmark = pytest.mark.django_db


def invite(to="clerk@example.org"):
    return queue_mail(to, subject="Join", text="A one-time link")


def test_djangos_mail_goes_through_the_outbox_and_its_words_are_not_kept(smtp, settings):
    settings.EMAIL_BACKEND = mail_settings.EMAIL_BACKEND
    people = ["clerk@example.org", "lead@example.org"]
    send_mail("Grüße\r\nBcc: x@example.org", "A link", None, people, html_message="<p>A link</p>")
    assert smtp.mails == []
    tick()
    assert sorted(mail.recipients for mail in smtp.mails) == [[each] for each in people]
    assert smtp.mails[0]["subject"] == "Grüße Bcc: x@example.org"
    assert smtp.mails[0].get_body(["html"]).get_content().strip() == "<p>A link</p>"
    assert "A link" not in str(list(Message.objects.values()))


def test_a_deferred_mail_is_retried_and_a_refused_one_is_not(smtp):
    smtp.refusal = "550 No such user"
    refused = invite("gone@example.org")
    tick()
    smtp.refusal = "451 Try later"
    deferred = invite()
    tick()
    smtp.refusal = None
    tick(seconds=3)
    tick(days=1)
    assert [(each.status, each.response) for each in refused.attempts.all()] == [
        (550, "No such user")
    ]
    assert [each.status for each in deferred.attempts.all()] == [451, 250]
    assert [mail["message-id"] for mail in smtp.mails] == [f"<{deferred.id}@localhost>"]


def test_an_address_that_is_none_is_given_up(smtp):
    message = invite("clerk@example.org\r\nRCPT TO:<x@example.org>")
    tick()
    assert smtp.mails == []
    assert message.attempts.get().detail == "The address cannot be used in mail."


@pytest.mark.parametrize(
    ("name", "value"), [("EMAIL_HOST", "mail..invalid"), ("DEFAULT_FROM_EMAIL", "a@b..invalid\xe9")]
)
def test_a_bad_setting_loses_no_mail(smtp, settings, name, value):
    right, message = getattr(settings, name), invite()
    setattr(settings, name, value)
    tick()
    assert "HANDRAIL_" in message.attempts.get().detail
    setattr(settings, name, right)
    tick(seconds=3)
    assert [mail.text.strip() for mail in smtp.mails] == ["A one-time link"]


def test_a_mail_server_that_never_finishes_meets_the_deadline(smtp, settings):
    settings.SMTP_CONFIRM_SECONDS, smtp.stall = 1, 30
    message = invite()
    tick()
    assert message.attempts.get().detail == "No answer within 1 s."


def test_a_mail_server_that_never_greets_meets_the_deadline(smtp, settings):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.DELIVERY_SECONDS, settings.EMAIL_PORT = 1, silent.getsockname()[1]
        message = invite()
        tick()
    assert message.attempts.get().detail == "No answer within 1 s."


def test_a_mail_server_that_takes_the_mail_and_answers_late_gets_it_once(smtp, settings):
    settings.DELIVERY_SECONDS, smtp.pause = 1, 1.5
    message = invite()
    tick()
    tick(minutes=10)
    assert ([each.ok for each in message.attempts.all()], len(smtp.mails)) == ([True], 1)


def test_an_international_sender_gives_an_ascii_message_id(smtp, settings):
    settings.DEFAULT_FROM_EMAIL = "Bürgeramt <amt@bücher.example>"
    message = invite()
    tick()
    assert f"Message-ID: <{message.id}@xn--bcher-kva.example>" in " ".join(
        smtp.mails[0].raw.split()
    )


@pytest.mark.parametrize(
    ("more", "grant"),
    [
        ({"scope": "https://outlook.office365.com/.default"}, "client_credentials"),
        ({"refresh_token": "1//refresh"}, "refresh_token"),
    ],
    ids=["Microsoft", "Google"],
)
def test_oauth_signs_in_with_a_token_that_is_kept_until_it_is_refused(
    make_smtp, receive, read_settings, settings, tls, tmp_path, monkeypatch, more, grant
):
    def gives(token):
        return reply(body=json.dumps({"access_token": token, "expires_in": 3599}).encode())

    oauth.forget_token()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "receiver.pem"))
    provider = receive(reply(401, b'{"error": "invalid_client", "error_description": "s3cret"}'))
    server = make_smtp(tls_context=tls, require_starttls=True, auth_required=True)
    server.oauth = b"user=desk@example.org\x01auth=Bearer second\x01\x01"
    form = {"client_id": "app", "client_secret": "s3cret", **more}
    variables = {f"SMTP_OAUTH_{name.upper()}": value for name, value in form.items()}
    read = read_settings(
        SMTP_USER="desk@example.org", SMTP_OAUTH_TOKEN_URL=provider.url, **variables
    )
    settings.EMAIL_USE_TLS, settings.EMAIL_HOST_USER = True, read["EMAIL_HOST_USER"]
    settings.SMTP_OAUTH = read["SMTP_OAUTH"]

    message = invite()
    for minutes, answer in enumerate(
        [provider.answer, reply(body=b"<html>"), gives("first"), gives("second")]
    ):
        provider.answer = answer
        tick(minutes=minutes)
    invite()
    tick(minutes=5)

    assert [attempt.detail for attempt in message.attempts.all()] == [
        "The provider gave no token (invalid_client). Check HANDRAIL_SMTP_OAUTH_*.",
        "HANDRAIL_SMTP_OAUTH_TOKEN_URL did not answer with a token.",
        "The mail server refused the OAuth token for HANDRAIL_SMTP_USER.",
        "Accepted by the mail server.",
    ]
    assert (len(server.mails), len(provider.requests)) == (2, 4)
    assert dict(parse_qsl(provider.requests[0].body.decode())) == form | {"grant_type": grant}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SMTP_USER", ""),
        ("SMTP_OAUTH_CLIENT_SECRET", ""),
        ("SMTP_OAUTH_TOKEN_URL", "http://login.example.org/token"),
        ("SMTP_PASSWORD", "as well"),
        ("SMTP_SECURITY", "none"),
    ],
)
def test_oauth_that_is_incomplete_or_unencrypted_is_refused_by_name(read_settings, name, value):
    whole = REMOTE | {
        "SMTP_USER": "desk@example.org",
        "SMTP_OAUTH_TOKEN_URL": "https://login.example.org/token",
        "SMTP_OAUTH_CLIENT_ID": "app",
        "SMTP_OAUTH_CLIENT_SECRET": "s3cret",
    }
    assert read_settings(**whole)["SMTP_OAUTH"]
    with pytest.raises(ImproperlyConfigured, match=f"HANDRAIL_{name}"):
        read_settings(**{name: value})


def test_starttls_checks_the_certificate_and_then_signs_in(
    make_smtp, settings, tls, tmp_path, monkeypatch
):
    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == b"right", handled=False)

    make_smtp(tls_context=tls, require_starttls=True, auth_required=True, authenticator=check)
    settings.EMAIL_USE_TLS = True
    settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = "handrail", "wrong"
    message = invite()
    tick()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "receiver.pem"))
    tick(minutes=31)
    assert "refused the user name or password" in health.findings()[0].message
    assert "the mail server for half an hour" in Alert.objects.get(resolved_at=None).message
    settings.EMAIL_HOST_PASSWORD = "right"
    tick(minutes=32)
    assert [attempt.detail for attempt in message.attempts.all()] == [
        "The mail server's TLS certificate is not trusted.",
        "The mail server refused the user name or password.",
        "Accepted by the mail server.",
    ]
    assert health.findings()[0].ok
    assert not Alert.objects.filter(resolved_at=None).exists()


@pytest.mark.filterwarnings("ignore:Requiring AUTH while not requiring TLS")
def test_implicit_tls_checks_the_certificate_and_then_signs_in(
    make_smtp, settings, tls, tmp_path, monkeypatch
):
    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == b"right", handled=False)

    # The server counts only STARTTLS as encryption.
    options = {"auth_required": True, "auth_require_tls": False, "authenticator": check}
    smtp = make_smtp(ssl_context=tls, **options)
    settings.EMAIL_USE_SSL = True
    settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = "handrail", "right"
    message = invite()
    tick()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "receiver.pem"))
    tick(seconds=3)
    assert [attempt.detail for attempt in message.attempts.all()] == [
        "The mail server's TLS certificate is not trusted.",
        "Accepted by the mail server.",
    ]
    assert len(smtp.mails) == 1


@pytest.fixture
def read_settings(monkeypatch):
    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"HANDRAIL_{name}", value)
        return runpy.run_path(mail_settings.__file__)

    return read


REMOTE = {"SMTP_HOST": "mail.example.org", "MAIL_FROM": "Handrail <handrail@example.org>"}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (REMOTE, (587, True, False)),
        (REMOTE | {"SMTP_PORT": "465"}, (465, False, True)),
        (REMOTE | {"SMTP_PORT": "25"}, (25, True, False)),
        (REMOTE | {"SMTP_SECURITY": "TLS"}, (465, False, True)),
        ({"SMTP_HOST": "localhost"}, (25, False, False)),
    ],
)
def test_mail_to_another_machine_is_encrypted_by_default(read_settings, variables, expected):
    read = read_settings(**variables)
    assert (read["EMAIL_PORT"], read["EMAIL_USE_TLS"], read["EMAIL_USE_SSL"]) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAIL_FROM", ""),
        ("SMTP_SECURITY", "ssl"),
        ("SMTP_HOST", "mail.example.org:587"),
        ("SMTP_PORT", "70000"),
        ("SMTP_PASSWORD", "pässword"),
    ],
)
def test_a_bad_setting_is_named(read_settings, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"HANDRAIL_{name}"):
        read_settings(**REMOTE | {name: value})
