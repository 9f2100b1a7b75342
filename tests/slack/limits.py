"""What Slack refuses in blocks. The figures are its SDK's, and none comes from the product."""

import json

from slack_sdk.models.blocks import (
    ActionsBlock,
    Block,
    ButtonElement,
    ContextBlock,
    InputBlock,
    Option,
    SectionBlock,
    StaticSelectElement,
)
from slack_sdk.models.views import View

MESSAGE_BLOCKS = 50
MESSAGE_CHARACTERS = 13_000
_KNOWN = {
    *("rich_text", "rich_text_section", "rich_text_preformatted", "text", "plain_text", "mrkdwn"),
    *("actions", "button", "context", "input", "plain_text_input", "static_select"),
}


def walk(value):
    """Every object in it."""
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value:
        if isinstance(child, dict | list):
            yield from walk(child)


def _length(text):
    return len(text.encode("utf-16-le")) // 2


def _is_valid(item):
    def within(name, most):
        found = item.get(name, "x")
        return 0 < _length(found["text"] if isinstance(found, dict) else found) <= most

    def listed(name, most):
        return 0 < len(item[name]) <= most

    kind = item.get("type")
    if not (within("block_id", Block.block_id_max_length) and within("action_id", 255)):
        return False
    match kind:
        case "text" | "plain_text" | "mrkdwn":
            return within("text", SectionBlock.text_max_length)
        case "button":
            is_short = within("text", ButtonElement.text_max_length)
            return is_short and within("value", ButtonElement.value_max_length)
        case "actions":
            ids = [each["action_id"] for each in item["elements"]]
            return listed("elements", ActionsBlock.elements_max_length) and len(set(ids)) == len(
                ids
            )
        case "context":
            return listed("elements", ContextBlock.elements_max_length)
        case "input":
            return within("label", InputBlock.label_max_length) and within("hint", 2000)
        case "plain_text_input":
            return within("initial_value", 3000)
        case "static_select":
            options = item["options"]
            return (
                listed("options", StaticSelectElement.options_max_length)
                and item.get("initial_option", options[0]) in options
                and all(_length(o["text"]["text"]) <= Option.label_max_length for o in options)
                and all(len(o["value"]) <= Option.value_max_length for o in options)
            )
    return kind is None or (kind in _KNOWN and bool(item["elements"]))


def _are_valid(blocks, most):
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    return (
        0 < len(blocks) <= most and len(set(ids)) == len(ids) and all(map(_is_valid, walk(blocks)))
    )


def message_error(blocks):
    if len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":"))) > MESSAGE_CHARACTERS:
        return "msg_blocks_too_long"
    return None if _are_valid(blocks, MESSAGE_BLOCKS) else "invalid_blocks"


def view_error(view):
    is_valid = (
        _are_valid(view["blocks"], View.blocks_max_length)
        and len(view["private_metadata"]) <= View.private_metadata_max_length
        and all(len(view[p]["text"]) <= View.title_max_length for p in ("title", "submit", "close"))
    )
    return None if is_valid else "invalid_arguments"
