"""A person in the stand-in: what they see, and what they can press."""

from queue import Queue

from tests.slack.limits import walk


def words(message):
    """All the text of a message or a dialog, as it reads."""
    lines = []
    for item in walk(message["blocks"]):
        if item.get("type") in ("rich_text_section", "rich_text_preformatted"):
            lines.append("".join(run["text"] for run in item["elements"]))
        elif item.get("type") in ("plain_text", "mrkdwn"):
            lines.append(item["text"])
    return "\n".join(lines)


def buttons(message):
    """By label, without the link."""
    found = (item for item in walk(message["blocks"]) if item.get("type") == "button")
    return {item["text"]["text"]: item for item in found if "url" not in item}


def inputs(dialog):
    return {block["label"]["text"]: block for block in dialog["blocks"] if block["type"] == "input"}


class User:
    def __init__(self, slack, id, email, fields):
        self.slack, self.id, self.email, self.fields = slack, id, email, fields
        self.channel = "D" + id[1:]
        self.messages, self.dialog, self._told = [], None, Queue()

    def document(self):
        return {"id": self.id, "tz": "Europe/Paris", "profile": {"email": self.email}} | self.fields

    @property
    def last(self):
        return self.messages[-1]

    def hear(self, message):
        self._told.put(message)

    def told(self):
        """Waits for the next answer that only they see."""
        return words(self._told.get(timeout=30))

    def pressing(self, message, label):
        """The interaction, not yet delivered."""
        return self.slack.interaction(
            self,
            type="block_actions",
            container={"type": "message", "channel_id": self.channel, "message_ts": message["ts"]},
            message=message,
            actions=[buttons(message)[label]],
        )

    def click(self, message, label):
        self.dialog = None
        return self.slack.deliver(self.pressing(message, label)).wait()

    def sending(self, typed):
        """The open dialog as an interaction, with text and choices by their inputs' labels."""
        state, offered = {}, inputs(self.dialog)
        assert typed.keys() <= offered.keys(), offered.keys()
        for label, block in offered.items():
            element = block["element"]
            if element["type"] == "static_select":
                options = {option["text"]["text"]: option for option in element["options"]}
                value = options[typed[label]] if label in typed else element.get("initial_option")
                filled = {"selected_option": value}
            else:
                value = typed.get(label, element.get("initial_value")) or None
                filled = {"value": value}
            assert value or block["optional"], f"Slack would ask for {label}."
            state[block["block_id"]] = {element["action_id"]: {"type": element["type"], **filled}}
        view = self.dialog | {"state": {"values": state}}
        return self.slack.interaction(self, type="view_submission", view=view)

    def submit(self, typed=None):
        """Returns the errors, by label. With none, the dialog closes."""
        labels = {block["block_id"]: label for label, block in inputs(self.dialog).items()}
        errors = self.slack.deliver(self.sending(typed or {})).wait().errors
        self.dialog = self.dialog if errors else None
        return {labels[name]: message for name, message in errors.items()}
