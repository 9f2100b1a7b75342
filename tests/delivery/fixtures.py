"""Receivers of webhooks and mail, for any test."""

from contextlib import ExitStack

import pytest

from tests.delivery.receivers import MailServer, Receiver, certificate


@pytest.fixture
def receive():
    """Starts an HTTP receiver: `receive(reply(500))`."""
    with ExitStack() as receivers:
        yield lambda answer=None, **options: receivers.enter_context(Receiver(answer, **options))


@pytest.fixture
def make_smtp(settings):
    """Starts a mail server, and points this process at it."""
    with ExitStack() as servers:

        def make(**options):
            server = servers.enter_context(MailServer(**options))
            settings.MAIL_CONFIGURED, settings.EMAIL_USE_TLS = True, False
            settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
            return server

        yield make


@pytest.fixture
def smtp(make_smtp):
    return make_smtp()


@pytest.fixture
def tls(tmp_path):
    return certificate(tmp_path / "receiver.pem")
