import uuid

import pytest
from django.db import connection

from tests.delivery.receivers import Receiver
from tests.operations.installation import Installation


@pytest.fixture
def proxy():
    """Stands in for the fixture's webhook endpoint, whose stored address can hold no real port."""
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def installation(proxy):
    through = {"HTTP_PROXY": f"http://{proxy.host}", "NO_PROXY": "127.0.0.1"}
    lower_case = {name.lower(): value for name, value in through.items()}
    with Installation.make(through | lower_case) as installation:
        yield installation


@pytest.fixture
def empty_database(transactional_db):
    """The URL of a second database on the tests' PostgreSQL."""
    name = f"upgrade_{uuid.uuid4().hex}"
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {name}")
        info = cursor.connection.info
        url = f"postgresql://{info.user}@/{name}?host={info.host}&port={info.port}"
    yield url
    with connection.cursor() as cursor:
        cursor.execute(f"DROP DATABASE {name} WITH (FORCE)")
