"""An edit's note reaches the model, and a failure is read, however a tool wraps its answer."""

import pytest
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from handrail.langgraph.answers import failure_in, with_note

WRAPPERS = {
    "a command": lambda said: Command(update={"messages": [said], "paid": [1]}),
    "one message": lambda said: Command(update={"messages": said}),
    "another key": lambda said: Command(update={"history": [said]}),
    "a list as the state": lambda said: Command(update=[said]),
    "pairs": lambda said: Command(update=[("messages", [said])]),
    "a list of commands": lambda said: [Command(goto="end"), Command(update={"messages": [said]})],
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("make", [ToolMessage, lambda **fields: {"role": "tool", **fields}])
def test_the_answer_is_found(wrap, make):
    def result(content, status="error", id="1"):
        return wrap(make(content=content, tool_call_id=id, status=status))

    assert with_note("Edited.", result("No"), "1") == result("Edited.\n\nNo")
    assert failure_in(result("No"), "1") == "No"
    assert failure_in(result("Paid", "success"), "1") is None
    assert with_note("Edited.", result("No", id="2"), "1") == result("No", id="2")
    assert failure_in(result("No", id="2"), "1") is None
