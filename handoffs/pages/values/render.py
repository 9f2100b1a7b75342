"""A form as labelled values, lists and tables.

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
from handoffs.domain.labels import LABEL_LENGTH, key_label
from handoffs.domain.masking import MASK
from handoffs.domain.paths import MISSING
from handoffs.pages.text import UNSEEN, plain, visible
from handoffs.pages.values import prose
from handoffs.pages.values.controls import control, key_input, type_select
from handoffs.pages.values.form import ValueForm
from handoffs.pages.values.nodes import CONTAINERS, Node, token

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
    return Renderer(ValueForm("value", value, fields=fields), in_form=False).html(budget)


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

    def __init__(self, form: ValueForm, *, in_form: bool = True, chatty: bool = False) -> None:
        self.form = form
        self.in_form = in_form
        self.chatty = chatty
        self.is_whole = True  # until something is left out

    def html(self, budget: int = BUDGET) -> SafeString:
        return format_html('<div class="values">{}</div>', self._any(self.form.root, budget))

    def _any(self, node: Node, budget: int) -> SafeString:
        if node.path in self.form.masked:
            return self._problem(node, is_anchor=True) + prose.paragraphs(MASK)
        types = type_select(self.form, node) + self._replaced(node)
        if node.shape == "unset" and types:
            return self._problem(node, is_anchor=True) + types
        if node.shape not in CONTAINERS:
            editable = node.editable and node.shape != "unset"
            return self._problem(node) + self._single(node, budget, editable) + types
        body = self._object(node, budget) if node.shape == "object" else self._list(node, budget)
        return self._problem(node, is_anchor=True) + types + body

    def _replaced(self, node: Node) -> SafeString:
        if node.was_blank or not node.picked:
            return NOTHING
        was = show(node.before, budget=MOST_COLUMNS + 1)
        return format_html('<div class="was replaced"><span>Was</span><del>{}</del></div>', was)

    def _problem(self, node: Node, *, is_anchor: bool = False) -> SafeString:
        if not (problem := self.form.problems.get(node.name)):
            return NOTHING
        id = node.name if is_anchor else f"error:{node.name}"
        return format_html('<p class="field-error" id="{}">{}</p>', id, visible(problem.message))

    # Single values

    def _single(self, node: Node, budget: int, editable: bool) -> SafeString:
        value, form = node.value, self.form
        room = min(max(budget * CHARACTERS_A_VALUE, LEAST_CHARACTERS), prose.MARKDOWN_LENGTH)
        asked = f"show:{node.name}"
        if isinstance(value, str) and len(value) > room:
            if asked not in form.posted and node.name not in form.posted:
                rest = f"{len(value) - room:,} more characters"
                return self._text(node, value[:room] + "…") + self._more(asked, 1, rest)
            return self._state(asked, 1) + self._whole(node, editable)
        return self._whole(node, editable)

    def _whole(self, node: Node, editable: bool) -> SafeString:
        value, display = node.value, node.field.display if node.field else "auto"
        if not editable:
            return self._text(node, value) if isinstance(value, str) and value else _atom(value)
        box = control(self.form, node)
        if not isinstance(value, str) or (display in ("auto", "text") and not UNSEEN.search(value)):
            return box
        # An input cannot show formatting or invisible characters, so the text comes first.
        is_open = node.name in self.form.posted or node.name in self.form.problems
        return format_html(
            '{}<details class="source"{}><summary>Edit</summary>{}</details>',
            self._text(node, value, with_source=False),
            " open" if is_open else "",
            box,
        )

    def _text(self, node: Node, text: str, *, with_source: bool = True) -> SafeString:
        display = node.field.display if node.field else "auto"
        if text in _BANDS and node.path and node.path[-1].endswith("confidence_band"):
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
        if name not in self.form.posted:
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

    def _room(self, node: Node, budget: int, cost: int = 1) -> tuple[int, int]:
        """How many children to show, and the budget for them."""
        asked = self.form.count(f"show:{node.name}")
        count = max(min(budget // cost, FIRST_ROWS), asked)
        return count, max(budget, BUDGET, asked * cost) if asked else budget

    def _rest(self, node: Node, count: int, left: int, noun: str) -> SafeString:
        name = f"show:{node.name}"
        state = self._state(name, count)
        if left <= 0:
            return state
        rest = f"{left:,} {'more ' if count else ''}{noun}{'s' if left > 1 else ''}"
        return state + self._more(name, max(count * 3, FIRST_ROWS), rest)

    def _share(self, values: Sequence[Any], budget: int) -> int:
        return max(budget - len(values), 0) // max(sum(map(_is_big, values)), 1)

    # Objects

    def _object(self, node: Node, budget: int) -> SafeString:
        form = self.form
        # What is being filled in is always shown whole.
        count, budget = self._room(node, max(budget, FIRST_ROWS) if node.is_blank else budget)
        keys, touched = form.keys(node), form.touched.get(node.name, ())
        children = [form.child(node, key) for key in keys[:count]]
        left = len(keys) - len(children)
        if not node.path:
            beside = list(form.beside_declared(node)) if form.fields else []
            shown = beside[:count] + [p for p in beside[count:] if p.name in form.posted]
            children = [*form.declared(), *shown, *children]
            left += len(beside) - len(shown)
        share = self._share([child.value for child in children], budget)
        if touched:
            extra = [form.child(node, k) for k in islice(keys, count, None) if token(k) in touched]
            children, left = children + extra, left - len(extra)
        entries = form.new_entries(node)
        add = self._add(node, len(entries), "an entry") if form.takes_entries(node) else NOTHING
        if not (children or left or entries):
            return (NOTHING if node.is_blank else _muted("Empty")) + add
        rows = _joined(self._pair(child, len(node.path), share) for child in children)
        rows += _joined(map(self._entry, entries))
        flat = " flat" if len(node.path) > DEEPEST_INDENT else ""
        pairs = format_html('<dl class="pairs{}">{}</dl>', flat, rows) if rows else NOTHING
        return pairs + self._rest(node, count, left, "value") + add

    def _entry(self, entry: Node) -> SafeString:
        pair = '<div class="pair entry"><dt>{}</dt><dd>{}</dd></div>'
        return format_html(pair, key_input(self.form, entry), self._any(entry, FIRST_ROWS))

    def _add(self, node: Node, added: int, what: str) -> SafeString:
        name, label = f"rows:{node.name}", plain(self.form.label(node.path))
        words = format_html('Add {}<span class="sr-only"> to {}</span>', what, label)
        return self._state(name, added) + self._button(name, added + 1, words)

    def _pair(self, node: Node, start: int, budget: int) -> SafeString:
        # A chain of objects with one key each reads as one label.
        while (
            node.shape == "object"
            and not node.is_blank
            and len(node.value) == 1
            and len(node.path) > 2
            and node.name not in self.form.problems
            and not (node.options or self.form.takes_entries(node))
            and len(self.form.keys(node)) == 1
        ):
            node = self.form.child(node, next(iter(node.value)))
        field, value = node.field, node.value
        level = f"Level {start + 1}: " if start > DEEPEST_INDENT else ""
        words = level + _label(node, start)
        notes = [field.help] if field and field.help else []
        if field and field.optional and value is MISSING:
            notes.append("Optional")
        is_block = (_is_nested(value) and node.shape in CONTAINERS) or (
            len(value) > LONG or "\n" in value
            if isinstance(value, str)
            else node.is_blank and node.shape in CONTAINERS
        )
        is_short = (
            not (is_block or notes or node.options) and max(len(words), len(str(value))) <= SHORT
        )
        return format_html(
            '<div class="pair{}"><dt title="{}">{}{}</dt><dd>{}</dd></div>',
            " block" if is_block else " short" if is_short else "",
            plain(node.path[-1][:LABEL_LENGTH]),
            visible(words),
            _joined(format_html('<span class="hint">{}</span>', note) for note in notes),
            self._any(node, budget),
        )

    # Lists

    def _list(self, node: Node, budget: int) -> SafeString:
        form, editable = self.form, node.editable
        values = [] if node.is_blank else node.value
        cost = len(values[0]) + 1 if values and isinstance(values[0], dict) else 1
        count, budget = self._room(node, budget, min(cost, MOST_COLUMNS + 1))
        new = form.new_rows(node) if editable else range(0)
        numbers = {*range(min(count, len(values))), *new}
        numbers.update(row for row in form.touched_rows(node) if row < len(values))
        rows = [form.child(node, str(row)) for row in sorted(numbers)]
        left = len(values) - len(rows) + len(new)
        if not rows:
            body = NOTHING if left or node.is_blank else _muted("None")
        elif not node.variant.positions and (columns := self._columns(rows)):
            body = self._table(rows, columns, editable)
        else:
            share = self._share(values[:count], budget)
            body = self._items(node, rows, share, editable)
        body += self._rest(node, count, left, "row")
        has_room = node.variant.takes_more or new.stop < len(node.variant.positions)
        return body + self._add(node, len(new), "a row") if editable and has_room else body

    def _columns(self, rows: list[Node]) -> list[str]:
        """The columns, where the rows are records of a few short values."""
        columns: dict[str, None] = {}
        for row in rows:
            if row.shape != "object" or row.name in self.form.problems:
                return []
            is_union = not row.schema.is_guess and len(row.schema.variants) > 1
            if is_union or (row.options and not row.was_blank) or self.form.takes_entries(row):
                return []
            keys = self.form.keys(row)
            columns |= dict.fromkeys(keys[: MOST_COLUMNS + 1])
            if len(columns) > MOST_COLUMNS:
                return []
            for cell in (self.form.child(row, key) for key in keys):
                if cell.shape in CONTAINERS or _is_big(cell.value):
                    return []
        return list(columns)

    def _table(self, rows: list[Node], columns: list[str], editable: bool) -> SafeString:
        form = self.form
        first = [form.child(rows[0], key) for key in columns]
        styles = ["number" if cell.shape == "number" else "" for cell in first]

        def line(row: Node) -> SafeString:
            keys, cells = form.keys(row), NOTHING
            for key, style in zip(columns, styles, strict=True):
                cell = self._any(form.child(row, key), 0) if key in keys else _muted("–")
                cells += format_html(
                    '<td class="{}" data-label="{}"><div class="cell">{}</div></td>',
                    style,
                    plain(key_label(key, columns)),
                    cell,
                )
            if editable:
                last = self._drop(row) + type_select(form, row)
                cells += format_html('<td class="drop">{}</td>', last)
            number = int(row.path[-1]) + 1
            return format_html(
                '<tr class="row"><th scope="row" class="ordinal">{}</th>{}</tr>', number, cells
            )

        heads = _joined(
            format_html(
                '<th scope="col" class="{}">{}</th>', style, visible(key_label(key, columns))
            )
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

    def _items(self, node: Node, rows: list[Node], share: int, editable: bool) -> SafeString:
        fixed = min(len(node.variant.positions), node.variant.keywords.get("minItems", 0))
        items = _joined(
            format_html(
                '<li class="row"><span class="ordinal">{}</span><div>{}</div>{}</li>',
                int(row.path[-1]) + 1,
                self._any(row, share),
                self._drop(row) if editable and int(row.path[-1]) >= fixed else "",
            )
            for row in rows
        )
        flat = " flat" if len(node.path) > DEEPEST_INDENT else ""
        return format_html('<ol class="items{}">{}</ol>', flat, items)

    def _drop(self, row: Node) -> SafeString:
        return format_html(
            '<label class="drop"><input type="checkbox" name="drop:{}" aria-label="Remove {}"{}>'
            "Remove</label>",
            row.name,
            plain(self.form.label(row.path)),
            " checked" if self.form.is_dropped(row) else "",
        )


def _label(node: Node, start: int) -> str:
    if node.field and node.field.label:
        return node.field.label
    above = node.parent.value if node.parent else None
    last = key_label(node.path[-1], above if isinstance(above, dict) else ())
    return " › ".join([*map(key_label, node.path[start:-1]), last])


def _atom(value: Any) -> SafeString:
    """Anything but text with something in it."""
    if isinstance(value, bool):
        # Marked, so that the text "Yes" cannot pass for it.
        return format_html('<span class="boolean">{}</span>', "Yes" if value else "No")
    if value is None or value is MISSING or value == "":
        return _muted("Empty" if value == "" else "None")
    return format_html('<span class="figure">{}</span>', jsontext.shown(value))
