"""The input for a single value."""

from django.forms.utils import flatatt
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from handoffs.domain.paths import MISSING
from handoffs.web.text import plain
from handoffs.web.values import typed
from handoffs.web.values.places import Place
from handoffs.web.values.sheet import Sheet

ONE_LINE = 36
_COLUMNS = 70


def control(sheet: Sheet, place: Place) -> SafeString:
    original = typed.text_of(place)
    text = typed.newlines(sheet.posted.get(place.name, original))
    attrs: dict[str, str | bool] = {
        "id": place.name,
        "name": place.name,
        "aria-label": plain(sheet.label(place.path)),
        "class": "control number" if place.shape == "number" else "control",
        "autocomplete": "off",
    }
    if text != original:
        attrs["data-was"] = original
    if place.name in sheet.problems:
        attrs |= {"aria-invalid": "true", "aria-describedby": f"error:{place.name}"}
    if place.shape in ("boolean", "choice"):
        return _select(place, text, attrs)
    if place.shape == "pairs":
        attrs["placeholder"] = "name: value, one on each line"
    if _is_long(place, text + original):
        # For browsers that cannot fit a box to its text, where the rest would be out of sight.
        attrs["rows"] = str(2 + sum(len(line) // _COLUMNS + 1 for line in text.split("\n")))
        # The parser drops a line break that comes straight after the tag, so it gets one to drop.
        return format_html("<textarea{}>\n{}</textarea>", flatatt(attrs), text)
    size = str(min(len(text) + 2, ONE_LINE))  # a value that is cut off has not been seen
    is_date = place.value is MISSING and place.schema.get("format") == "date"
    attrs |= {"type": "date" if is_date else "text", "value": text, "size": size}
    if place.shape == "number" and not original.startswith("-"):
        attrs["inputmode"] = "decimal"
    return format_html("<input{}>", flatatt(attrs))


def _is_long(place: Place, text: str) -> bool:
    """A one-line input would silently drop line breaks."""
    display = place.field.display if place.field else "auto"
    if "\n" in text or place.shape == "pairs":
        return True
    is_prose = place.shape == "string" and display not in ("auto", "link")
    return is_prose or len(typed.text_of(place)) > ONE_LINE


def _select(place: Place, text: str, attrs: dict[str, str | bool]) -> SafeString:
    options = {
        key: {"true": "Yes", "false": "No"}.get(key, key)
        if not isinstance(option, str)
        else plain(option)
        for key, option in typed.choices(place).items()
    }
    if place.is_blank or place.nullable:
        options = {"": "Choose…" if place.value is MISSING else "None", **options}
    rows = ((key, " selected" if key == text else "", label) for key, label in options.items())
    listed = format_html_join("", '<option value="{}"{}>{}</option>', rows)
    return format_html("<select{}>{}</select>", flatatt(attrs), listed)
