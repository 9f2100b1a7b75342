"""For the sentences in which pages state a spec's rules."""

import re

from django import template
from django.utils.safestring import SafeString

from handoffs.pages.text import visible

register = template.Library()


@register.filter
def with_code(text: object) -> SafeString:
    """Escaped, with what stands between backticks set as code."""
    parts = re.split(r"`([^`]+)`", str(text))
    marked = (f"<code>{visible(p)}</code>" if n % 2 else visible(p) for n, p in enumerate(parts))
    return SafeString("".join(marked))
