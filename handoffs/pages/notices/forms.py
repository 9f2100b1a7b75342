from typing import Any, NamedTuple

from django import forms

from handoffs.delivery.notices.feed import NEWEST
from handoffs.models import Notice


class Topic(NamedTuple):
    id: str
    label: str
    help: str
    icon: str
    tone: str


_T = Notice.Topic
TOPICS = {
    topic.id: topic
    for topic in (
        Topic(_T.ARRIVAL, "New", "An agent opens a handoff for the team", "inbox", "info"),
        Topic(_T.ASSIGNMENT, "Assigned", "Someone passes a handoff on", "user", "info"),
        Topic(_T.ANSWER, "Answered", "An agent answers your question", "message-square", "info"),
        Topic(_T.WARNING, "Due soon", "A deadline is near", "clock", "warn"),
        Topic(_T.BREACH, "Overdue", "A deadline has passed", "triangle-alert", "danger"),
        Topic(
            _T.ESCALATION, "Escalated", "Another team's handoff is late", "chevrons-up", "danger"
        ),
        Topic(_T.ALERT, "Alerts", "Something needs a manager", "circle-alert", "danger"),
    )
}


def topics_for(*, managers: bool) -> list[Topic]:
    return [topic for topic in TOPICS.values() if managers or topic.id != _T.ALERT]


class FeedForm(forms.Form):
    topic = forms.ChoiceField(choices=[(id, id) for id in TOPICS], required=False)
    before = forms.IntegerField(min_value=0, max_value=NEWEST, required=False)


class ReadForm(forms.Form):
    number = forms.IntegerField(min_value=0)


class TopicsForm(forms.Form):
    topics = forms.MultipleChoiceField(
        label="Notices to post", widget=forms.CheckboxSelectMultiple, required=False
    )

    def __init__(self, *args: Any, offered: list[Topic], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["topics"].choices = [(t.id, t.label) for t in offered]  # type: ignore[attr-defined]
        self.fields["topics"].initial = [topic.id for topic in offered]


class TeamForm(TopicsForm):
    topics = forms.MultipleChoiceField(
        label="Mail the members about",
        help_text="Each person can choose otherwise for themselves.",
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )
    send_titles = forms.BooleanField(
        label="Put the titles of this team's handoffs in mail and chat",
        help_text="A title can hold names, amounts and other values from the request. What has been"
        " sent cannot be erased from here. Without this, a notice has the kind's name and a link.",
        required=False,
    )


class ChannelForm(TopicsForm):
    name = forms.CharField(max_length=80, help_text="For this page, such as #finance-approvals.")
    address = forms.CharField(
        help_text="A Slack or Teams webhook URL, or any Apprise URL. It is a secret, and is not"
        " shown again.",
        widget=forms.PasswordInput(attrs={"autocomplete": "off"}),
    )

    field_order = ["name", "address", "topics"]
