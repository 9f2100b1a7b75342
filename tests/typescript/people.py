from handoffs.actions.questions import ask_question
from handoffs.queries.questions import exchanges
from tests.cast import caller
from tests.client.support import PATIENT
from tests.harness import eventually


def ask_the_agent(reviewer, handoff, text):
    """Asks a question about the handoff, and waits for the agent's answer."""
    question = ask_question(handoff.id, actor=caller(reviewer.user), text=text)
    handoff.refresh_from_db()

    def answer():
        given = exchanges(handoff)[question.id].answer
        return given and given.data["text"]

    return eventually(answer, timeout=PATIENT, every=0.02)
