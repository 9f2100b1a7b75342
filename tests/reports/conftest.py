import pytest
from django.db import transaction

from handoffs import clock
from tests.reports.history import NOW, make_history


@pytest.fixture(scope="module")
def _history(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock(), transaction.atomic(), clock.pretend(NOW):
        yield make_history(seed=7, handoffs=260)
        transaction.set_rollback(True)


@pytest.fixture
def history(_history):
    with transaction.atomic():
        yield _history
        transaction.set_rollback(True)
