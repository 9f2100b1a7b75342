"""Forces a race: every contender is in its request, waiting for one lock, before any wins."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from django.db import connection, transaction

from handoffs.models import Handoff
from tests.harness import eventually


def blocked():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()[0]


@contextmanager
def lined_up(handoff, *contenders):
    """Holds the handoff's lock while each contender joins the line for it, in order.

    The block runs with all of them waiting. Afterwards the list that it got holds their answers.
    """
    answers = []
    with ThreadPoolExecutor(len(contenders)) as pool:
        with transaction.atomic():
            Handoff.objects.select_for_update().get(id=handoff.id)
            futures = []
            for contender in contenders:
                futures.append(pool.submit(contender))
                eventually(lambda: blocked() == len(futures))
            yield answers
        answers += [future.result() for future in futures]


def race(handoff, *contenders):
    with lined_up(handoff, *contenders) as answers:
        pass
    return answers


def events(handoff):
    """The timeline's types, without their prefix."""
    types = handoff.events.order_by("id").values_list("type", flat=True)
    return [type.removeprefix("handoff.") for type in types]
