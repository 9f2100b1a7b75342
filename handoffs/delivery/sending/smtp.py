"""Handing one mail to the mail server."""

import smtplib
import socket
import ssl
import threading
from contextlib import suppress
from email.utils import parseaddr
from typing import Any

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.core.mail.backends.smtp import EmailBackend
from django.core.mail.message import sanitize_address
from django.utils.encoding import punycode

from handoffs.delivery.models import Message
from handoffs.delivery.sending import oauth
from handoffs.delivery.sending.retries import Outcome, excerpt, timed_out


class _Backend(EmailBackend):
    """Django's, with OAuth and a deadline: its timeout is for each read, not for the whole talk."""

    session: smtplib.SMTP | None = None
    deadline: threading.Timer | None = None
    seconds = 0
    is_cut = False

    @property
    def connection_class(self) -> Any:
        backend = self

        class Session(super().connection_class):  # type: ignore[misc]
            def connect(self, *args: Any) -> Any:
                backend.session = self  # before the greeting, which may never end
                return super().connect(*args)

            def login(self, user: str, secret: str) -> Any:
                if not settings.SMTP_OAUTH:
                    return super().login(user, secret)
                self.ehlo_or_helo_if_needed()
                said = f"user={user}\x01auth=Bearer {secret}\x01\x01"
                # A challenge is the server's refusal, which is answered with an empty line.
                return self.auth("XOAUTH2", lambda challenge=None: "" if challenge else said)

            def data(self, mail: bytes) -> Any:
                # A server may keep the mail and scan it before it answers. Hanging up on it, and
                # trying again, would send the mail twice.
                backend.allow(settings.SMTP_CONFIRM_SECONDS)
                self.sock.settimeout(backend.seconds)
                return super().data(mail)

        return Session

    def allow(self, seconds: int) -> None:
        """Hangs up so long from now."""
        if self.deadline:
            self.deadline.cancel()
        self.seconds, self.deadline = seconds, threading.Timer(seconds, self._cut)
        self.deadline.start()

    def _cut(self) -> None:
        self.is_cut = True
        if self.session and (connected := self.session.sock):
            with suppress(OSError):
                connected.shutdown(socket.SHUT_RDWR)

    def finish(self) -> None:
        with suppress(OSError):
            self.close()
        if self.session:
            self.session.close()
        if self.deadline:
            self.deadline.cancel()


def send(message: Message) -> Outcome:
    try:
        sanitize_address(message.to, settings.DEFAULT_CHARSET)
    except ValueError:
        return Outcome("The address cannot be used in mail.", final=True)
    backend = _Backend(timeout=settings.DELIVERY_SECONDS)
    backend.allow(settings.DELIVERY_SECONDS)
    try:
        if settings.SMTP_OAUTH:
            backend.password = oauth.access_token()
        backend.open()  # so that a fault in saying goodbye is not taken for a failure
        backend.send_messages([_mail(message)])
    except oauth.NoToken as error:
        return Outcome(str(error), outage=True)
    except OSError as error:
        # smtplib reports a read that timed out as a disconnection.
        is_late = backend.is_cut or TimeoutError in (type(error), type(error.__context__))
        return timed_out(backend.seconds) if is_late else _judge(error)
    except ValueError:
        detail = "HANDRAIL_SMTP_HOST or HANDRAIL_MAIL_FROM holds something that mail cannot carry."
        return Outcome(detail, outage=True)
    finally:
        backend.finish()
    return Outcome("Accepted by the mail server.", ok=True, status=250)


def _mail(message: Message) -> EmailMultiAlternatives:
    domain = punycode(parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2])
    headers = {
        "Message-ID": f"<{message.id}@{domain}>",  # the same on a retry, so that mailboxes drop it
        "Auto-Submitted": "auto-generated",
    }
    mail = EmailMultiAlternatives(message.subject, message.text, to=[message.to], headers=headers)
    if message.html:
        mail.attach_alternative(message.html, "text/html")
    return mail


def _judge(error: OSError) -> Outcome:
    match error:
        case smtplib.SMTPRecipientsRefused():
            [(code, answer)] = error.recipients.values()
            detail = f"The mail server refused the recipient ({code})."
            return Outcome(detail, status=code, response=excerpt(answer), final=code >= 500)
        case smtplib.SMTPDataError(smtp_code=code):  # its words may quote the mail
            return Outcome(f"The mail server refused it ({code}).", status=code, final=code >= 500)
        case smtplib.SMTPAuthenticationError() if settings.SMTP_OAUTH:
            oauth.forget_token()
            detail = "The mail server refused the OAuth token for HANDRAIL_SMTP_USER."
        case smtplib.SMTPAuthenticationError():
            detail = "The mail server refused the user name or password."
        case smtplib.SMTPSenderRefused():
            detail = "The mail server refused the sender. Check HANDRAIL_MAIL_FROM and the user."
        case smtplib.SMTPNotSupportedError():
            detail = "The mail server lacks STARTTLS or sign-in. Check HANDRAIL_SMTP_SECURITY."
        case ssl.SSLCertVerificationError():
            detail = "The mail server's TLS certificate is not trusted."
        case ssl.SSLError():
            detail = "The TLS handshake failed. Check HANDRAIL_SMTP_SECURITY and the port."
        case smtplib.SMTPException():
            detail = "The mail server broke off."
        case _:
            detail = "Could not connect to the mail server."
    return Outcome(detail, status=getattr(error, "smtp_code", None), outage=True)
