"""Whether Celery can use the Redis that is configured."""

from typing import Any

from django.conf import settings
from kombu import Connection
from redis import ResponseError

from roles_app.site.settings import deployment


def probe() -> None:
    """Raises CannotRun for a Redis that cannot serve, and another error for one that is silent."""
    options = {"socket_timeout": 3, "socket_connect_timeout": 3}
    try:
        with Connection(settings.REDIS_URL, transport_options=options) as broker:
            broker.ensure_connection(max_retries=0)
            # A write to two keys, which a cluster and a replica both refuse.
            channel: Any = broker.default_channel
            channel.client.delete("handrail.probe.a", "handrail.probe.b")
    except Exception as error:
        refusal = error if isinstance(error, ResponseError) else error.__cause__
        if not isinstance(refusal, ResponseError):
            raise
        raise deployment.CannotRun(
            "HANDRAIL_REDIS_URL must name a single Redis that takes writes, not a cluster or a"
            f" replica. This one said: {refusal}"
        ) from error
