"""The input for a single value."""

from django.forms.utils import flatatt
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from handoffs.domain.paths import MISSING
from handoffs.pages.text import plain
from handoffs.pages.values import typed
from handoffs.pages.values.form import ValueForm
from handoffs.pages.values.nodes import Node

ONE_LINE = 36
_COLUMNS = 70


def control(form: ValueForm, node: Node) -> SafeString:
    original = typed.text_of(node)
    text = typed.newlines(form.posted.get(node.name, original))
    attrs: dict[str, str | bool] = {
        "id": node.name,
        "name": node.name,
        "aria-label": plain(form.label(node.path)),
        "class": "control number" if node.shape == "number" else "control",
        "autocomplete": "off",
    }
    if text != original:
        attrs["data-was"] = original
    if node.name in form.problems:
        attrs |= {"aria-invalid": "true", "aria-describedby": f"error:{node.name}"}
    if node.shape in ("boolean", "choice"):
        return _select(node, text, attrs)
    if node.shape == "pairs":
        attrs["placeholder"] = "name: value, one on each line"
    if _is_long(node, text + original):
        # For browsers that cannot fit a box to its text, where the rest would be out of sight.
        attrs["rows"] = str(2 + sum(len(line) // _COLUMNS + 1 for line in text.split("\n")))
        # The parser drops a line break that comes straight after the tag, so it gets one to drop.
        return format_html("<textarea{}>\n{}</textarea>", flatatt(attrs), text)
    size = str(min(len(text) + 2, ONE_LINE))  # a value that is cut off has not been seen
    is_date = node.value is MISSING and node.schema.get("format") == "date"
    attrs |= {"type": "date" if is_date else "text", "value": text, "size": size}
    if node.shape == "number" and not original.startswith("-"):
        attrs["inputmode"] = "decimal"
    return format_html("<input{}>", flatatt(attrs))


def _is_long(node: Node, text: str) -> bool:
    """A one-line input would silently drop line breaks."""
    display = node.field.display if node.field else "auto"
    if "\n" in text or node.shape == "pairs":
        return True
    is_prose = node.shape == "string" and display not in ("auto", "link")
    return is_prose or len(typed.text_of(node)) > ONE_LINE


def _select(node: Node, text: str, attrs: dict[str, str | bool]) -> SafeString:
    options = {
        key: {"true": "Yes", "false": "No"}.get(key, key)
        if not isinstance(option, str)
        else plain(option)
        for key, option in typed.choices(node).items()
    }
    if node.is_blank or node.nullable:
        options = {"": "Choose…" if node.value is MISSING else "None", **options}
    rows = ((key, " selected" if key == text else "", label) for key, label in options.items())
    listed = format_html_join("", '<option value="{}"{}>{}</option>', rows)
    return format_html("<select{}>{}</select>", flatatt(attrs), listed)
