"""The dialog for a reason, simple edits and answers.

Its inputs have the names of the browser's form, so that one piece of code reads both.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from handoffs.domain.kinds import Outcome, humanize
from handoffs.domain.paths import MISSING
from handoffs.pages.desk.review import Review
from handoffs.pages.values import typed
from handoffs.pages.values.form import ValueForm
from handoffs.pages.values.nodes import CONTAINERS, Node
from handoffs.slack import blocks, values
from handoffs.slack.blocks import Block, Text
from handoffs.slack.requests import MOST_INPUTS, Request, Shown

REASON = "rationale"
_VALUE = "value"  # every input's action id
_ONE_LINE = 80
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # NUL, and half of a surrogate pair


class Input(NamedTuple):
    name: str
    label: str
    text: str = ""  # what it starts with
    options: dict[str, str] | None = None  # for a select: the labels, by what the form would post
    hint: str = ""
    is_required: bool = False

    def block(self) -> Block:
        element: Block = {"action_id": _VALUE}
        if self.options is None:
            is_long = self.name == REASON or "\n" in self.text or len(self.text) > _ONE_LINE
            element |= {"type": "plain_text_input", "multiline": is_long}
            element |= {"initial_value": self.text} if self.text else {}
        else:
            # An option's value has a limit, so it is its position.
            listed = [
                {"text": blocks.label(words), "value": str(position)}
                for position, words in enumerate(self.options.values())
            ]
            element |= {"type": "static_select", "options": listed}
            if self.text in self.options:
                element["initial_option"] = listed[list(self.options).index(self.text)]
        block: Block = {"type": "input", "block_id": self.name, "element": element}
        block |= {"label": blocks.label(self.label, 200), "optional": not self.is_required}
        return block | ({"hint": blocks.label(self.hint, 500)} if self.hint else {})

    def read(self, state: dict[str, Any]) -> str:
        if self.options is None:
            return state[_VALUE].get("value") or ""
        chosen = state[_VALUE].get("selected_option")
        by_position = {str(position): key for position, key in enumerate(self.options)}
        return by_position[chosen["value"]] if chosen else ""


def is_needed(request: Request, outcome: Outcome) -> bool:
    """Otherwise one click decides."""
    rules, proposal = request.rules, request.review.decision
    may_be_cut = blocks.width(outcome.label) > blocks.SHOWN_ON_A_BUTTON
    if rules.rationale_required or not outcome.accepts or may_be_cut:
        return True
    confirms = proposal is not None and proposal.outcome == outcome.id
    return bool(rules.answers or rules.conditions) and not confirms


def accepting(request: Request) -> list[Outcome]:
    return [outcome for outcome, _ in request.review.outcomes if outcome.accepts]


def edits(request: Request) -> list[Input]:
    form = request.review.payload
    nodes = [
        node
        for node in values.editable_nodes(form)
        if values.is_simple(node) and not (node.was_blank and len(node.schema.variants) > 1)
    ]
    return [_input(form, node) for node in nodes[:MOST_INPUTS]]


def inputs(request: Request, outcome: Outcome | None) -> list[Input]:
    """With no outcome, it is for any that accepts."""
    found = []
    if outcome is None:
        options = {each.id: each.label for each in accepting(request)}
        only = next(iter(options)) if len(options) == 1 else ""
        found.append(Input("outcome", "Decision", only, options, is_required=True))
    if outcome is None or outcome.accepts:
        found += [*edits(request), *_answers(request), *_choices(request)]
    is_required = request.rules.rationale_required or bool(outcome and not outcome.accepts)
    hint = "The agent does not see it." if request.rules.hook == "review" else "The agent reads it."
    return [*found, Input(REASON, "Reason", hint=hint, is_required=is_required)]


def view(request: Request, shown: Shown, outcome: Outcome | None) -> Block:
    text = Text(request.review.title)
    if outcome:
        text.value("Your decision", outcome.label)
    is_editing = outcome is None or outcome.accepts
    if is_editing and len(list(values.editable_nodes(request.review.payload))) > len(
        edits(request)
    ):
        text.line("Some of its values can be changed only in Handrail.")
    return {
        "type": "modal",
        "callback_id": "decision",
        "private_metadata": shown.packed(),
        "title": blocks.label("Your decision"),
        "submit": blocks.label("Send"),
        "close": blocks.label("Cancel"),
        "blocks": [text.block(), *(each.block() for each in inputs(request, outcome))],
    }


def read(request: Request, outcome: Outcome | None, state: dict[str, Any]) -> dict[str, str]:
    """As the browser's form. It takes nothing that the dialog does not offer."""
    offered = inputs(request, outcome)
    return {each.name: each.read(state[each.name]) for each in offered if each.name in state}


def unstorable(form: dict[str, str]) -> dict[str, str]:
    """By input, what the browser and the API refuse before any action sees it."""
    message = "This holds a character that cannot be stored. Type it again."
    return {name: message for name, text in form.items() if _UNSTORABLE.search(text)}


def errors(review: Review, state: dict[str, Any]) -> dict[str, str]:
    """By input. What belongs to none of them goes under the reason."""
    found: dict[str, str] = {}
    for name, (label, message, _) in review.problems.items():
        if name not in state:
            name, message = REASON, f"{label}: {message}" if label else message
        found[name] = f"{found.get(name, '')} {message}".strip()
    return found


def _input(form: ValueForm, node: Node) -> Input:
    options = None
    if node.shape in ("boolean", "choice"):
        options = {key: values.words(option) for key, option in typed.choices(node).items()}
    hint = node.field.help if node.field else ""
    has_default = node.before is MISSING and node.schema.default is not MISSING
    if has_default:
        hint += f" Default: {values.words(node.schema.default)}"
    is_required = node.is_required and node.was_blank and not (has_default or node.blank_is_none)
    label = form.label(node.path)
    return Input(node.name, label, typed.text_of(node), options, hint.strip(), is_required)


def _answers(request: Request) -> Iterator[Input]:
    form = request.review.answers
    for node in form.declared():
        yield _input(form, node)
        if node.was_blank and len(variants := node.schema.variants) > 1:
            types = {
                key: label
                for key, label in node.options.items()
                if key.isdecimal() and variants[int(key)].type not in (*CONTAINERS, "choice")
            }
            if types:
                yield Input(f"as:{node.name}", f"Type of {form.label(node.path)}", options=types)


def _choices(request: Request) -> Iterator[Input]:
    rules, proposal = request.rules, request.review.decision
    if rules.conditions:
        options = {each: humanize(each) for each in rules.conditions}
        proposed = (proposal and proposal.condition) or ""
        yield Input("condition", "Route", proposed, options, is_required=rules.condition_required)
    routes = {o.get("condition") or o["outcome"] for o in request.review.evidence["candidates"]}
    if not routes <= set(rules.conditions):  # such options are picked once, as the route
        options = {str(n): f"{n + 1}. {label}" for n, label in enumerate(request.candidates())}
        yield Input("candidate", "The agent's option", options=options)
