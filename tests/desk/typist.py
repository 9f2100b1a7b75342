"""Enters a value using only the controls that the form draws, as a patient reviewer would."""

from html.parser import HTMLParser

from handoffs.domain import jsontext, paths
from handoffs.domain.kinds import Field
from handoffs.domain.paths import MISSING
from handoffs.pages.values.form import ValueForm
from handoffs.pages.values.nodes import token
from handoffs.pages.values.render import Renderer


class Drawn(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.boxes, self.selects, self.buttons = set(), {}, {}
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "select":
            self.options = self.selects[attrs["name"]] = []
        elif tag == "option":
            self.options.append(attrs["value"])
        elif tag == "button":
            self.buttons[attrs["name"]] = attrs["value"]
        elif tag in ("input", "textarea") and attrs.get("type") != "hidden":
            self.boxes.add(attrs["name"])

    def has(self, name):
        names = (each.rpartition(":")[2] for each in (*self.boxes, *self.selects, *self.buttons))
        return any(f"{each}.".startswith(f"{name}.") for each in names)


class Typist:
    def __init__(self, schema, before):
        self.fields = [Field(name="v", schema=schema, editable=True)]
        self.payload = {"v": before}

    def form(self, posted):
        return ValueForm(
            "edits", self.payload, fields=self.fields, editable=[("v",)], posted=posted
        )

    def draw(self, posted):
        return Drawn(Renderer(self.form(posted)).html())

    def enter(self, wanted, posted=None, name="edits.v", path=("v",)):
        """What to post so that `path` holds `wanted`, or None if there is no way."""
        posted = posted or {}
        if self._holds(posted, name, path, wanted):
            return posted
        for type in self.draw(posted).selects.get(f"as:{name}", [""]):
            picked = posted | ({f"as:{name}": type} if type else {})
            for attempt in self._attempts(picked, name, path, wanted):
                if attempt is not None and self._holds(attempt, name, path, wanted):
                    return attempt
        return None

    def _holds(self, posted, name, path, wanted):
        form = self.form(posted)
        found = paths.get(form.read()[0], path)
        is_wrong = any(f"{each}.".startswith(f"{name}.") for each in form.problems)
        return not is_wrong and jsontext.same(found, wanted)

    def _attempts(self, posted, name, path, wanted):
        yield posted
        drawn = self.draw(posted)
        if name in drawn.selects:
            yield from (posted | {name: option} for option in drawn.selects[name])
        elif name in drawn.boxes and wanted is not MISSING:
            text = wanted if isinstance(wanted, str) else jsontext.dumps(wanted)
            yield posted | {name: "" if wanted is None else text}
        elif isinstance(wanted, list):
            yield self._rows(posted, name, path, wanted)
        elif isinstance(wanted, dict):
            yield self._keys(posted, name, path, wanted)

    def _add(self, posted, name):
        count = self.draw(posted).buttons.get(f"rows:{name}")
        return count and posted | {f"rows:{name}": count}

    def _rows(self, posted, name, path, wanted):
        for row, item in enumerate(wanted):
            place = (f"{name}.{row}", (*path, str(row)))
            if not (self.draw(posted).has(place[0]) or self._holds(posted, *place, item)):
                posted = self._add(posted, name)
            if posted is None or (posted := self.enter(item, posted, *place)) is None:
                return None
        boxes = self.draw(posted).boxes
        extra = (f"drop:{name}.{row}" for row in range(len(wanted), 9))
        return posted | {box: "on" for box in extra if box in boxes}

    def _keys(self, posted, name, path, wanted):
        for key, item in wanted.items():
            child = f"{name}.{token(key)}"
            edited = self.enter(item, posted, child, (*path, key))
            if edited is None:  # a new entry, in place of any that cannot become this
                posted = self.enter(MISSING, posted, child, (*path, key))
                if posted is None or not (posted := self._add(posted, name)):
                    return None
                child = f"{name}.+{int(posted[f'rows:{name}']) - 1}"
                edited = self.enter(item, posted | {f"key:{child}": key}, child, (*path, key))
            if (posted := edited) is None:
                return None
        found = paths.get(self.form(posted).read()[0], path)
        for key in found.keys() - wanted.keys() if isinstance(found, dict) else ():
            if (
                posted := self.enter(MISSING, posted, f"{name}.{token(key)}", (*path, key))
            ) is None:
                return None
        return posted
