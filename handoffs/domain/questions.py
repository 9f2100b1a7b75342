"""What a reviewer asks the agent while a handoff stays pending."""

from uuid import UUID

import msgspec

from handoffs.domain import jsontext


class Question(msgspec.Struct, frozen=True):
    id: UUID
    text: str
    by: str


read_questions = jsontext.decoder(list[Question]).decode
