"""A worker whose connection to Redis fails part of the way through a message."""

from datetime import timedelta

from handoffs.models import Site
from tests.harness import eventually
from tests.harness.faults import DatabaseProxy


class LosesAcknowledgements(DatabaseProxy):
    to_lose = 0

    async def _pump(self, link, reader, writer):
        while data := await reader.read(65536):
            if self.to_lose and b"\r\nZREM\r\n" in data:
                self.to_lose -= 1
                return
            writer.write(data)


def test_a_worker_goes_on_after_redis_is_lost_during_an_acknowledgement(make_stack):
    def swept_at():
        return Site.objects.values_list("swept_at", flat=True).first()

    stack = make_stack(["beat"])
    with LosesAcknowledgements(stack.redis.socket) as proxy:
        stack.env["HANDRAIL_REDIS_URL"] = f"redis://127.0.0.1:{proxy.port}/0"
        stack.start("sweeper")
        eventually(swept_at, timeout=120)
        proxy.to_lose = 4
        eventually(lambda: not proxy.to_lose, timeout=60)
        then = swept_at()
        eventually(lambda: swept_at() > then + timedelta(seconds=2))
        stack.kill("sweeper")
