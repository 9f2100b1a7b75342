"""A sheet as labelled values, lists and tables.

The work is bounded whatever the value. Each container shares a budget among its children, and
says what it left out. A child's share does not depend on its siblings' `show:` or on what was
typed, and whatever the form mentions is always shown, so a redraw never hides an edit.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString

from handoffs.domain import jsontext
from handoffs.domain.kinds import Field
from handoffs.domain.paths import MISSING
from handoffs.web.text import UNSEEN, plain, visible
from handoffs.web.values import prose
from handoffs.web.values.controls import control
from handoffs.web.values.places import LABEL_LENGTH, Place, key_label, token
from handoffs.web.values.sheet import Sheet

BUDGET = 1200  # values
CHARACTERS_A_VALUE = 60
LEAST_CHARACTERS = 300
FIRST_ROWS = 100
MOST_COLUMNS = 7
DEEPEST_INDENT = 6
SHORT = 18
LONG = 60
NOTHING = SafeString("")
_BANDS = {"high": "ok", "medium": "", "low": "danger", "unknown": "danger"}


def show(value: Any, fields: Sequence[Field] = (), *, budget: int = BUDGET) -> SafeString:
    """A value to read, with no form around it."""
    return Renderer(Sheet("value", value, fields=fields), in_form=False).html(budget)


def _joined(parts: Iterable[SafeString]) -> SafeString:
    return SafeString("".join(parts))


def _muted(words: str) -> SafeString:
    return format_html('<span class="muted absent">{}</span>', words)


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _is_big(value: Any) -> bool:
    return _is_nested(value) or (isinstance(value, str) and len(value) > LEAST_CHARACTERS)


class Renderer:
    """`chatty` reads text of several lines as Markdown, which suits a conversation."""

    def __init__(self, sheet: Sheet, *, in_form: bool = True, chatty: bool = False) -> None:
        self.sheet = sheet
        self.in_form = in_form
        self.chatty = chatty
        self.is_whole = True  # until something is left out

    def html(self, budget: int = BUDGET) -> SafeString:
        return format_html('<div class="values">{}</div>', self._any(self.sheet.root, budget))

    def _any(self, place: Place, budget: int) -> SafeString:
        editable = self.sheet.may_edit(place)
        if place.shape not in ("object", "array") or (place.is_blank and not editable):
            return self._problem(place) + self._single(place, budget, editable)
        body = self._object(place, budget) if place.shape == "object" else self._list(place, budget)
        return self._problem(place, is_anchor=True) + body

    def _problem(self, place: Place, *, is_anchor: bool = False) -> SafeString:
        if not (problem := self.sheet.problems.get(place.name)):
            return NOTHING
        id = place.name if is_anchor else f"error:{place.name}"
        return format_html('<p class="field-error" id="{}">{}</p>', id, visible(problem.message))

    # Single values

    def _single(self, place: Place, budget: int, editable: bool) -> SafeString:
        value, sheet = place.value, self.sheet
        room = min(max(budget * CHARACTERS_A_VALUE, LEAST_CHARACTERS), prose.MARKDOWN_LENGTH)
        asked = f"show:{place.name}"
        if isinstance(value, str) and len(value) > room:
            if asked not in sheet.posted and place.name not in sheet.posted:
                rest = f"{len(value) - room:,} more characters"
                return self._text(place, value[:room] + "…") + self._more(asked, 1, rest)
            return self._state(asked, 1) + self._whole(place, editable)
        return self._whole(place, editable)

    def _whole(self, place: Place, editable: bool) -> SafeString:
        value, display = place.value, place.field.display if place.field else "auto"
        if not editable:
            return self._text(place, value) if isinstance(value, str) and value else _atom(value)
        box = control(self.sheet, place)
        if not isinstance(value, str) or (display in ("auto", "text") and not UNSEEN.search(value)):
            return box
        # An input cannot show formatting or invisible characters, so the text comes first.
        is_open = place.name in self.sheet.posted or place.name in self.sheet.problems
        return format_html(
            '{}<details class="source"{}><summary>Edit</summary>{}</details>',
            self._text(place, value, with_source=False),
            " open" if is_open else "",
            box,
        )

    def _text(self, place: Place, text: str, *, with_source: bool = True) -> SafeString:
        display = place.field.display if place.field else "auto"
        if text in _BANDS and place.path and place.path[-1].endswith("confidence_band"):
            return format_html('<span class="badge {}">{}</span>', _BANDS[text], text)
        if self.chatty and "\n" in text:
            return prose.markdown(text)
        shown = prose.DISPLAYS[display](text)
        if display == "markdown" and with_source:  # Markdown can hold text that it does not show
            source = '<details class="source"><summary>As written</summary>{}</details>'
            shown += format_html(source, prose.code(text))
        return shown

    # What was left out

    def _state(self, name: str, count: int) -> SafeString:
        if name not in self.sheet.posted:
            return NOTHING
        return format_html('<input type="hidden" name="{}" value="{}">', name, count)

    def _button(self, name: str, count: int, words: str) -> SafeString:
        """It follows the hidden input of the same name, so its value is the one that counts."""
        return format_html(
            '<button class="button small quiet redraw{3}" id="{0}" name="{0}" value="{1}">'
            "{2}</button>",
            name,
            count,
            words,
            " add-row" if name.startswith("rows:") else "",
        )

    def _more(self, name: str, count: int, rest: str) -> SafeString:
        self.is_whole = False
        if not self.in_form:
            return format_html('<p class="left-out">{} not shown.</p>', rest)
        button = self._button(name, count, "Show more")
        return format_html('<p class="left-out">{} not shown. {}</p>', rest, button)

    def _room(self, place: Place, budget: int, cost: int = 1) -> tuple[int, int]:
        """How many children to show, and the budget for them."""
        asked = self.sheet.count(f"show:{place.name}")
        count = max(min(budget // cost, FIRST_ROWS), asked)
        return count, max(budget, BUDGET, asked * cost) if asked else budget

    def _rest(self, place: Place, count: int, left: int, noun: str) -> SafeString:
        name = f"show:{place.name}"
        state = self._state(name, count)
        if left <= 0:
            return state
        rest = f"{left:,} {'more ' if count else ''}{noun}{'s' if left > 1 else ''}"
        return state + self._more(name, max(count * 3, FIRST_ROWS), rest)

    def _share(self, values: Sequence[Any], budget: int) -> int:
        return max(budget - len(values), 0) // max(sum(map(_is_big, values)), 1)

    # Objects

    def _object(self, place: Place, budget: int) -> SafeString:
        sheet = self.sheet
        count, budget = self._room(place, budget)
        keys, touched = sheet.keys(place), sheet.touched.get(place.name, ())
        children = [sheet.child(place, key) for key in keys[:count]]
        left = len(keys) - len(children)
        if not place.path:
            beside = list(sheet.beside_declared(place)) if sheet.fields else []
            shown = beside[:count] + [p for p in beside[count:] if p.name in sheet.posted]
            children = [*sheet.declared(), *shown, *children]
            left += len(beside) - len(shown)
        share = self._share([child.value for child in children], budget)
        if touched:
            extra = [
                sheet.child(place, k) for k in islice(keys, count, None) if token(k) in touched
            ]
            children, left = children + extra, left - len(extra)
        if not children and not left:
            return _muted("Empty")
        rows = _joined(self._pair(child, len(place.path), share) for child in children)
        flat = " flat" if len(place.path) > DEEPEST_INDENT else ""
        pairs = format_html('<dl class="pairs{}">{}</dl>', flat, rows) if rows else NOTHING
        return pairs + self._rest(place, count, left, "value")

    def _pair(self, place: Place, start: int, budget: int) -> SafeString:
        # A chain of objects with one key each reads as one label.
        while (
            isinstance(place.value, dict)
            and len(place.value) == 1
            and len(place.path) > 2
            and place.name not in self.sheet.problems
            and len(self.sheet.keys(place)) == 1
        ):
            place = self.sheet.child(place, next(iter(place.value)))
        field, value = place.field, place.value
        level = f"Level {start + 1}: " if start > DEEPEST_INDENT else ""
        words = level + _label(place, start)
        notes = [field.help] if field and field.help else []
        if field and field.optional and value is MISSING:
            notes.append("Optional")
        is_block = _is_nested(value) or (
            len(value) > LONG or "\n" in value
            if isinstance(value, str)
            else place.is_blank and place.shape in ("object", "array")
        )
        is_short = not (is_block or notes) and max(len(words), len(str(value))) <= SHORT
        return format_html(
            '<div class="pair{}"><dt title="{}">{}{}</dt><dd>{}</dd></div>',
            " block" if is_block else " short" if is_short else "",
            plain(place.path[-1][:LABEL_LENGTH]),
            visible(words),
            _joined(format_html('<span class="hint">{}</span>', note) for note in notes),
            self._any(place, budget),
        )

    # Lists

    def _list(self, place: Place, budget: int) -> SafeString:
        sheet, like = self.sheet, place.typical_row()
        values = [] if place.is_blank else place.value
        editable = sheet.may_edit(place)
        cost = len(like) + 1 if isinstance(like, dict) else 1
        count, budget = self._room(place, budget, min(cost, MOST_COLUMNS + 1))
        new = sheet.new_rows(place) if editable else range(0)
        numbers = {*range(min(count, len(values))), *new}
        numbers.update(row for row in sheet.touched_rows(place) if row < len(values))
        rows = [sheet.child(place, str(row), like) for row in sorted(numbers)]
        left = len(values) - len(rows) + len(new)
        if not rows:
            body = NOTHING if left or place.is_blank else _muted("None")
        elif columns := self._columns(rows):
            body = self._table(rows, columns, editable)
        else:
            share = self._share(values[:count], budget) or len(new) * cost
            body = self._items(place, rows, share, editable)
        body += self._rest(place, count, left, "row")
        if not editable:
            return body
        name = f"rows:{place.name}"
        words = format_html(
            'Add a row<span class="sr-only"> to {}</span>', plain(sheet.label(place.path))
        )
        return body + self._state(name, len(new)) + self._button(name, len(new) + 1, words)

    def _columns(self, rows: list[Place]) -> list[str]:
        """The columns, where the rows are records of a few short values."""
        columns: dict[str, None] = {}
        for row in rows:
            if row.shape != "object" or (row.value is None) or row.name in self.sheet.problems:
                return []
            keys = self.sheet.keys(row)
            columns |= dict.fromkeys(keys[: MOST_COLUMNS + 1])
            if len(columns) > MOST_COLUMNS:
                return []
            for cell in (self.sheet.child(row, key) for key in keys):
                if cell.shape in ("object", "array") or _is_big(cell.value):
                    return []
        return list(columns)

    def _table(self, rows: list[Place], columns: list[str], editable: bool) -> SafeString:
        sheet = self.sheet
        first = [sheet.child(rows[0], key) for key in columns]
        styles = ["number" if cell.shape == "number" else "" for cell in first]

        def line(row: Place) -> SafeString:
            keys, cells = sheet.keys(row), NOTHING
            for key, style in zip(columns, styles, strict=True):
                cell = self._any(sheet.child(row, key), 0) if key in keys else _muted("–")
                cells += format_html('<td class="{}">{}</td>', style, cell)
            if editable:
                cells += format_html('<td class="drop">{}</td>', self._drop(row))
            number = int(row.path[-1]) + 1
            return format_html(
                '<tr class="row"><th scope="row" class="ordinal">{}</th>{}</tr>', number, cells
            )

        heads = _joined(
            format_html('<th scope="col" class="{}">{}</th>', style, visible(key_label(key)))
            for key, style in zip(columns, styles, strict=True)
        )
        return format_html(
            '<div class="table-wrap"><table class="table records"><thead><tr>'
            '<th scope="col"><span class="sr-only">Row</span></th>{}{}</tr></thead>'
            "<tbody>{}</tbody></table></div>",
            heads,
            SafeString('<th scope="col" class="drop">Remove</th>' if editable else ""),
            _joined(map(line, rows)),
        )

    def _items(self, place: Place, rows: list[Place], share: int, editable: bool) -> SafeString:
        items = _joined(
            format_html(
                '<li class="row"><span class="ordinal">{}</span><div>{}</div>{}</li>',
                int(row.path[-1]) + 1,
                self._any(row, share),
                self._drop(row, "Remove") if editable else "",
            )
            for row in rows
        )
        flat = " flat" if len(place.path) > DEEPEST_INDENT else ""
        return format_html('<ol class="items{}">{}</ol>', flat, items)

    def _drop(self, row: Place, words: str = "") -> SafeString:
        return format_html(
            '<label class="drop"><input type="checkbox" name="drop:{}" aria-label="Remove {}"{}>'
            "{}</label>",
            row.name,
            plain(self.sheet.label(row.path)),
            " checked" if self.sheet.is_dropped(row) else "",
            words,
        )


def _label(place: Place, start: int) -> str:
    if place.field and place.field.label:
        return place.field.label
    return " › ".join(map(key_label, place.path[start:]))


def _atom(value: Any) -> SafeString:
    """Anything but text with something in it."""
    if isinstance(value, bool):
        return SafeString("Yes" if value else "No")
    if value is None or value is MISSING or value == "":
        return _muted("Empty" if value == "" else "None")
    return format_html('<span class="figure">{}</span>', jsontext.dumps(value))
