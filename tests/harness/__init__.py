"""Real servers and a real browser for tests. docs/contributing.md describes the fixtures."""

from tests.harness.browser import assert_accessible, sign_in
from tests.harness.commands import handrail
from tests.harness.polling import eventually
from tests.harness.stack import Stack

__all__ = ["Stack", "assert_accessible", "eventually", "handrail", "sign_in"]
