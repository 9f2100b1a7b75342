"""Putting mail in the outbox. `sending/smtp.py` writes its headers and sends it."""

from collections.abc import Sequence

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend

from handoffs import clock
from handoffs.delivery.models import MAIL, Message
from handoffs.encryption import encrypt


def queue_mail(to: str, *, subject: str, text: str, html: str = "") -> Message | None:
    """Joins the caller's transaction. Where no mail server is set up, queues nothing."""
    if not settings.MAIL_CONFIGURED:
        return None
    subject, text, html = " ".join(subject.split()), encrypt(text), html and encrypt(html)
    return Message.objects.create(
        destination=MAIL, to=to, subject=subject, text=text, html=html, next_at=clock.now()
    )


class OutboxBackend(BaseEmailBackend):
    """Django's `send_mail`, as one queued mail for each recipient."""

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        for mail in email_messages:
            if mail.attachments:
                raise ValueError("The outbox takes no attachments.")
            parts = {type: str(part) for part, type in getattr(mail, "alternatives", ())}
            html = parts.get("text/html", "")
            for to in mail.recipients():
                queue_mail(to, subject=str(mail.subject), text=str(mail.body), html=html)
        return len(email_messages) if settings.MAIL_CONFIGURED else 0
