"""Outgoing mail, and the timing of deliveries."""

from email.utils import parseaddr

from django.core.exceptions import ImproperlyConfigured

from roles_app.site.settings import env

_PORTS = {"starttls": 587, "tls": 465, "none": 25}

EMAIL_HOST = env.text("SMTP_HOST")
MAIL_CONFIGURED = bool(EMAIL_HOST)

# Unencrypted by default only where the mail does not leave this machine.
_local = EMAIL_HOST.lower() in env.LOOPBACK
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


def _oauth() -> dict[str, str]:
    names = ("TOKEN_URL", "CLIENT_ID", "CLIENT_SECRET", "SCOPE", "REFRESH_TOKEN")
    given = {name.lower(): value for name in names if (value := env.text(f"SMTP_OAUTH_{name}"))}
    if not given:
        return {}
    needed = [*(f"SMTP_OAUTH_{name}" for name in names[:3]), "SMTP_USER"]
    if missing := [f"HANDRAIL_{name}" for name in needed if not env.text(name)]:
        raise ImproperlyConfigured(f"OAuth for mail also needs {' and '.join(missing)}.")
    if EMAIL_HOST_PASSWORD:
        raise ImproperlyConfigured("Set HANDRAIL_SMTP_PASSWORD or HANDRAIL_SMTP_OAUTH_*, not both.")
    if _security == "none" and not _local:
        raise ImproperlyConfigured("OAuth for mail needs HANDRAIL_SMTP_SECURITY=starttls or tls.")
    url = given.pop("token_url")
    if not env.is_private_url(url):
        raise ImproperlyConfigured("HANDRAIL_SMTP_OAUTH_TOKEN_URL must start with https://.")
    return {"url": url, **given}


SMTP_OAUTH = _oauth()
# From sending a mail's text to the server's word that it has taken it.
SMTP_CONFIRM_SECONDS = env.number("SMTP_CONFIRM_SECONDS", 120, least=1, most=3600)

DEFAULT_FROM_EMAIL = env.text(
    "MAIL_FROM", "Handrail <handrail@localhost>" if _local or not MAIL_CONFIGURED else ""
)
if "@" not in parseaddr(DEFAULT_FROM_EMAIL)[1]:
    raise ImproperlyConfigured(
        "Set HANDRAIL_MAIL_FROM to the sender of mail, such as 'Handrail <handrail@example.org>'."
    )

# Whatever Django or a library mails, such as a password reset, goes through the outbox too.
EMAIL_BACKEND = "handoffs.delivery.mail_queue.OutboxBackend"

DELIVERY_SECONDS = env.number("DELIVERY_SECONDS", 15, least=1, most=3600)  # for a whole attempt
GROUP_SECONDS = env.number("GROUP_SECONDS", 120, most=86_400)  # between messages about arrivals
DELIVERY_LOG_DAYS = env.number("DELIVERY_LOG_DAYS", 30, least=1, most=3650)

SLACK_API_URL = env.text("SLACK_API_URL", "https://slack.com/api/")
if not env.is_private_url(SLACK_API_URL):
    raise ImproperlyConfigured("HANDRAIL_SLACK_API_URL must look like https://slack.com/api/.")
