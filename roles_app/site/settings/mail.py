"""Outgoing mail, and the timing of deliveries."""

from email.utils import parseaddr

from django.core.exceptions import ImproperlyConfigured

from roles_app.site.settings import env

_PORTS = {"starttls": 587, "tls": 465, "none": 25}

EMAIL_HOST = env.text("SMTP_HOST")
MAIL_CONFIGURED = bool(EMAIL_HOST)

# Unencrypted by default only where the mail does not leave this machine.
_local = EMAIL_HOST.lower() in ("localhost", "127.0.0.1", "::1")
_usual = "tls" if env.text("SMTP_PORT") == "465" else "none" if _local else "starttls"
_security = env.choice("SMTP_SECURITY", _usual, *_PORTS)
if "/" in EMAIL_HOST or EMAIL_HOST.count(":") == 1:
    raise ImproperlyConfigured(
        "HANDRAIL_SMTP_HOST takes a host name alone. The port goes in HANDRAIL_SMTP_PORT."
    )

EMAIL_PORT = env.number("SMTP_PORT", _PORTS[_security], least=1, most=65535)
EMAIL_USE_TLS = _security == "starttls"
EMAIL_USE_SSL = _security == "tls"
EMAIL_HOST_USER = env.text("SMTP_USER")
EMAIL_HOST_PASSWORD = env.text("SMTP_PASSWORD")
if not (EMAIL_HOST_USER + EMAIL_HOST_PASSWORD).isascii():  # smtplib can send no other
    raise ImproperlyConfigured("HANDRAIL_SMTP_USER and HANDRAIL_SMTP_PASSWORD must be ASCII.")

DEFAULT_FROM_EMAIL = env.text(
    "MAIL_FROM", "Handrail <handrail@localhost>" if _local or not MAIL_CONFIGURED else ""
)
if "@" not in parseaddr(DEFAULT_FROM_EMAIL)[1]:
    raise ImproperlyConfigured(
        "Set HANDRAIL_MAIL_FROM to the sender of mail, such as 'Handrail <handrail@example.org>'."
    )

# Whatever Django or a library mails, such as a password reset, goes through the outbox too.
EMAIL_BACKEND = "handoffs.delivery.mail.OutboxBackend"

DELIVERY_SECONDS = env.number("DELIVERY_SECONDS", 15, least=1, most=3600)  # for a whole attempt
GROUP_SECONDS = env.number("GROUP_SECONDS", 120, most=86_400)  # between messages about arrivals
DELIVERY_LOG_DAYS = env.number("DELIVERY_LOG_DAYS", 30, least=1, most=3650)
