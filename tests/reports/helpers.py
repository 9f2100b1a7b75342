"""What several of these test files need."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from django.db import connection

from handoffs import clock


def read_csv(response):
    assert response.streaming
    text = b"".join(response.streaming_content).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def at(text):
    return clock.pretend(datetime.fromisoformat(text))


def elsewhere(function):
    """Runs it on another connection."""

    def run():
        try:
            return function()
        finally:
            connection.close()

    pool = ThreadPoolExecutor(1)
    future = pool.submit(run)
    pool.shutdown(wait=False)
    return future
