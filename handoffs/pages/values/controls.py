"""The input for a single value, and the select for its type."""

from typing import Any

from django.forms.utils import flatatt
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from handoffs.domain import jsontext
from handoffs.domain.paths import MISSING
from handoffs.pages.text import plain
from handoffs.pages.values import typed
from handoffs.pages.values.form import ValueForm
from handoffs.pages.values.nodes import Node, variant_label

ONE_LINE = 28  # characters that a box can show on a phone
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
    if blank := _blank_label(node):
        attrs["placeholder"] = blank
    if node.shape == "number" and isinstance(node.value, int) and node.schema.is_guess:
        attrs["data-whole"] = True  # only its type hints at that, so edits.js warns and allows
    if _is_long(node, text + original):
        # For browsers that cannot fit a box to its text, where the rest would be out of sight.
        attrs["rows"] = str(2 + sum(len(line) // _COLUMNS + 1 for line in text.split("\n")))
        # The parser drops a line break that comes straight after the tag, so it gets one to drop.
        return format_html("<textarea{}>\n{}</textarea>", flatatt(attrs), text)
    size = str(min(len(text) + 2, ONE_LINE))  # a value that is cut off has not been seen
    is_date = node.value is MISSING and node.variant.keywords.get("format") == "date"
    attrs |= {"type": "date" if is_date else "text", "value": text, "size": size}
    if node.shape == "number" and not original.startswith("-"):
        attrs["inputmode"] = "decimal"
    return format_html("<input{}>", flatatt(attrs))


def _is_long(node: Node, text: str) -> bool:
    """A one-line input would silently drop line breaks."""
    display = node.field.display if node.field else "auto"
    if "\n" in text:
        return True
    is_prose = node.shape == "string" and display not in ("auto", "link")
    return is_prose or len(typed.text_of(node)) > ONE_LINE


def _words(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return plain(value if isinstance(value, str) else jsontext.shown(value)) or "Empty text"


def _blank_label(node: Node) -> str:
    """What the control stands for while it is empty."""
    if node.before == "" and not node.picked:
        return ""
    if node.blank_is_none:
        return "None"
    has_default = node.before is MISSING and not node.picked and node.schema.default is not MISSING
    return f"Default: {_words(node.schema.default)[:60]}" if has_default else ""


def _select(node: Node, text: str, attrs: dict[str, str | bool]) -> SafeString:
    options = {key: _words(option) for key, option in typed.choices(node).items()}
    # The tag of a union's branch has one value, which it gets without being chosen.
    is_tag = len(options) == 1 and (node.picked or (node.is_required and not node.field))
    if node.blank_is_none or node.is_blank:
        only = next(iter(options.values())) if is_tag else ""
        blank = "None" if node.blank_is_none else _blank_label(node)
        options = {"": only} if only and not blank else {"": blank or "Choose…", **options}
    return _options(options, text, attrs)


def _options(options: dict[str, str], chosen: str, attrs: dict[str, str | bool]) -> SafeString:
    rows = ((key, " selected" if key == chosen else "", label) for key, label in options.items())
    listed = format_html_join("", '<option value="{}"{}>{}</option>', rows)
    return format_html("<select{}>{}</select>", flatatt(attrs), listed)


def type_select(form: ValueForm, node: Node) -> SafeString:
    """For whatever else the value may be. Its first option leaves things as they are."""
    if not node.options:
        return SafeString("")
    is_union = len(node.schema.variants) > 1
    if node.was_blank and (node.shape == "unset" or node.picked):
        as_it_is = _blank_label(node) or ("None" if node.before is None else "Not set")
    elif is_union:
        as_it_is = "Type…" if node.was_blank else variant_label(node.own or node.variant)
    else:
        as_it_is = "As it was" if node.picked else "⋯"
    attrs: dict[str, str | bool] = {
        "id": f"as:{node.name}",
        "name": f"as:{node.name}",
        "aria-label": f"Type of {plain(form.label(node.path))}",
        "title": "Change its type, or leave it out",
        "class": "control type" + (" slight" if as_it_is == "⋯" else ""),
        "data-was": "",
    }
    options = {"": as_it_is or "As it is"} | node.options
    return _options({key: plain(label) for key, label in options.items()}, node.picked, attrs)


def key_input(form: ValueForm, entry: Node) -> SafeString:
    return format_html(
        '<input class="control" type="text" id="key:{0}" name="key:{0}" value="{1}" data-was=""'
        ' placeholder="Name" aria-label="Name of a new entry in {2}" autocomplete="off">',
        entry.name,
        entry.path[-1],
        plain(form.label(entry.path[:-1])),
    )
