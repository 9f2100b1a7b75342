import pytest
from django.urls import reverse

from tests.cast import apply, make_user
from tests.gate.helpers import Bot
from tests.harness import browser_of

SPEC = """
workflow: ops
agent_roles:
  - role_id: agent
    tool_authorities:
      - {tool_id: look, invocation_rule: auto}
      - {tool_id: purge, invocation_rule: human-approval, sla_ref: Ops - 1 h}
"""


@pytest.mark.parametrize("tool", ["look", "purge", "unlisted"])
def test_a_records_page_hides_a_secret_that_was_sent_in_the_clear(api, tool):
    apply(SPEC)
    values = {"login": {"user": "operator", "pin": "open-sesame"}}
    check = Bot(api, "ops", "agent").call(tool, values, facts=values, masked=["login.pin"])
    browser = browser_of(make_user("m@example.org", is_manager=True))
    page = browser.get(reverse("roles:record", args=["ops", check["id"]])).content.decode()
    assert "operator" in page
    assert "open-sesame" not in page
