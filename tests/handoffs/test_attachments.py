"""Files go in and out a chunk at a time."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from io import BytesIO

import httpx2
import psutil
import pytest
from django.conf import settings

from handoffs.actions.attachments import add_attachment
from handoffs.audit.erasure import erase_attachments
from handoffs.domain.errors import NotFound
from handoffs.downloads import attachment_response
from handoffs.models import Attachment, AttachmentChunk
from handoffs.models.attachments import CHUNK_BYTES
from tests.cast import caller, opened
from tests.harness import browser_of

MIB = 1024 * 1024


def stored(agent, data):
    return add_attachment("file", BytesIO(data), actor=caller(agent))[0]


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 1])
def test_a_file_comes_back_as_it_went_in(db, agent, size):
    data = random.Random(size).randbytes(size)
    assert b"".join(attachment_response(stored(agent, data).id)) == data


def test_a_file_that_is_stored_in_one_piece_is_read_in_chunks_too(db, agent):
    data, id = random.Random(1).randbytes(2 * CHUNK_BYTES + 7), stored(agent, b"").id
    Attachment.objects.update(data=data, size=len(data))
    chunks = list(attachment_response(id))
    assert (b"".join(chunks), max(map(len, chunks))) == (data, CHUNK_BYTES)


def test_erasure_takes_every_chunk_and_breaks_off_a_download(db, agent):
    chunks = iter(attachment_response(stored(agent, bytes(3 * CHUNK_BYTES)).id))
    next(chunks)
    erase_attachments(Attachment.objects.all())
    assert not AttachmentChunk.objects.exists()
    with pytest.raises(NotFound):
        next(chunks)


def test_the_largest_files_and_stalled_readers_take_little_memory_and_no_thread(
    web, api, agent, clerk
):
    data, bot = random.Random(2).randbytes(settings.MAX_ATTACHMENT_BYTES), api(agent)
    bot.post("/attachments", files={"file": ("small", b"first")})
    server = psutil.Process(web.pid("web"))
    before = server.memory_info().rss

    with ThreadPoolExecutor(4) as pool:
        sent = pool.map(lambda _: bot.post("/attachments", files={"file": ("f", data)}), range(4))
        ids = [answer.data["id"] for answer in sent]
    path = f"/handoffs/{opened(agent, attachments=ids).id}/attachments/{ids[0]}"
    cookie = f"sessionid={browser_of(clerk).cookies['sessionid'].value}"
    with ExitStack() as readers:
        for _ in range(2 * settings.PAGE_THREADS):
            reader = socket.create_connection(("127.0.0.1", httpx2.URL(web.url).port), timeout=60)
            readers.enter_context(reader)
            reader.sendall(
                f"GET {path}/ HTTP/1.1\r\nHost: localhost\r\nCookie: {cookie}\r\n\r\n".encode()
            )
            assert reader.recv(12) == b"HTTP/1.1 200"
        page = httpx2.get(
            f"{web.url}{path}/", headers={"Cookie": cookie}, trust_env=False, timeout=60
        )
        assert page.content == bot.get(path).content == data
        assert server.memory_info().rss - before < 50 * MIB
