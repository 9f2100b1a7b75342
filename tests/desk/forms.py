"""Reading pages, and sending their forms as a browser with no script would."""

import re
from html import unescape
from html.parser import HTMLParser

from handoffs.models import Handoff
from handoffs.queries.documents import page_path
from handoffs.queries.handoffs import approved_payload


class _DecisionForm(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.inside, self.textarea, self.select = {}, False, None, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form":
            self.inside = attrs.get("id") == "decision"
        if not self.inside:
            return
        if tag == "input" and (attrs["type"] not in ("radio", "checkbox") or "checked" in attrs):
            self.values[attrs["name"]] = re.sub("[\r\n]", "", attrs.get("value", "on"))
        elif tag == "textarea":
            self.textarea = attrs["name"]
        elif tag == "select":
            self.select = attrs["name"]
        elif tag == "option" and ("selected" in attrs or self.select not in self.values):
            self.values[self.select] = attrs["value"]

    def handle_data(self, data):
        if self.textarea:
            self.values[self.textarea] = re.sub("\r\n|\r|\n", "\r\n", data.removeprefix("\n"))
            self.textarea = None


def form_of(response):
    parser = _DecisionForm()
    parser.feed(response.text)
    return parser.values


def send(client, handoff, changed=(), *, page=None, **fields):
    """Posts every control on the page, with some of them changed."""
    page = page or client.get(page_path(handoff))
    return client.post(page_path(handoff), form_of(page) | dict(changed) | fields)


def words(response):
    """The page's main text, without its markup."""
    main = response.text.partition("<main")[2].partition("</main>")[0] or response.text
    return " ".join(
        unescape(re.sub(r"</?(span|b|time|strong|a)\b[^>]*>|(<[^>]*>)", _gap, main)).split()
    )


def _gap(match):
    return " " if match[2] else ""


def listed(response):
    return re.findall(r'id="title-([^"]+)"', response.text)


def fresh(handoff):
    return Handoff.objects.get(id=handoff.id)


def approved(handoff):
    handoff = fresh(handoff)
    assert handoff.status == "accepted"
    return approved_payload(handoff)
