"""The stand-in, with a real socket to it in this process."""

import pytest
from django.db import connection

from handoffs.delivery.notices.dispatch import dispatch
from handoffs.delivery.slack import api, manifest, setup
from handoffs.slack.sending import Sender
from handoffs.slack.sockets import Sockets
from tests.harness import eventually
from tests.slack.stand_in import APP_TOKEN, BOT_TOKEN, Slack


class Workspace(Slack):
    """Clicks arrive by themselves. Messages go when the test calls `send`."""

    def start(self):
        self.reset()
        self.sender = Sender(api.client(BOT_TOKEN))

    def connect(self, *teams):
        setup.connect(BOT_TOKEN, APP_TOKEN, actor="test")
        for team in teams:
            setup.set_opt_in(team, True, actor="test")
        self.keep_open()

    def keep_open(self):
        eventually(lambda: self.link.keep_open() or (self.link.is_connected and self.sockets))

    def send(self):
        dispatch()
        while self.sender.send_due(setup.installation()):
            pass


@pytest.fixture(scope="module")
def _workspace():
    with Workspace(manifest.SCOPES) as slack, pytest.MonkeyPatch.context() as patch:
        for name, value in slack.env.items():
            patch.setenv(name, value)
        patch.setattr("django.conf.settings.SLACK_API_URL", slack.env["HANDRAIL_SLACK_API_URL"])
        # Each click's thread closes its connection, or the test database could not be dropped.
        slack.link = Sockets(BOT_TOKEN, APP_TOKEN, lambda: connection.close())
        yield slack
        slack.link.close()


@pytest.fixture
def slack(_workspace, transactional_db):
    """Not yet connected: call `slack.connect(*teams)`."""
    _workspace.start()
    _workspace.rates["chat.postMessage"] = (50, 1)
    yield _workspace
    assert _workspace.faults == []
