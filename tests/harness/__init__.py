"""Real servers and a real browser for tests. See docs/develop/contributing.md."""

from tests.harness.browser import assert_accessible, assert_fits, browser_of, sign_in
from tests.harness.commands import handrail
from tests.harness.folders import CHECKOUT
from tests.harness.polling import eventually
from tests.harness.ports import free_port
from tests.harness.stack import Stack

__all__ = [
    "CHECKOUT",
    "Stack",
    "assert_accessible",
    "assert_fits",
    "browser_of",
    "eventually",
    "free_port",
    "handrail",
    "sign_in",
]
