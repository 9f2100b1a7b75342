"""The inverted index finds just what reading every entry would."""

import random
from concurrent.futures import ThreadPoolExecutor, wait
from decimal import Decimal
from uuid import UUID

import pytest
from django.db import connection

from handoffs import db
from handoffs.actions import indexing, segments
from handoffs.actions.indexing import update_index
from handoffs.audit.erasure import erase_handoffs
from handoffs.domain.search_terms import to_queries
from handoffs.domain.states import ACCEPTED, PENDING
from handoffs.models import Handoff, SearchEntry, SearchPosting, SearchProgress, SearchSegment
from handoffs.queries import queue, search
from handoffs.queries import segments as reading
from tests.cast import REFUND, ago, caller, decide, opened
from tests.desk.test_search import CASES, found


@pytest.fixture(autouse=True)
def _small_segments(monkeypatch):
    monkeypatch.setattr(segments, "SLOTS", 9)
    monkeypatch.setattr(segments, "LEFT_OUT", 0)
    monkeypatch.setattr(reading, "FIRST_READ", 1)
    monkeypatch.setattr(search, "FEW", 0)


def about(agent, reason, **options):
    return opened(agent, payload=REFUND | {"reason": reason}, **options)


def every_page(chosen, queries):
    ids, after = [], None
    while True:
        page = search.search(chosen, queries, after=after, limit=3)
        ids += [id for *_, id in page.positions]
        if not page.has_more:
            return ids
        after = page.positions[-1]


def test_a_value_in_a_segment_is_found_however_it_is_typed(agent, monkeypatch):
    monkeypatch.setattr(segments, "SLOTS", 1)
    ids = [opened(agent, payload=REFUND | {"details": [value]}).id for value, *_ in CASES]
    update_index()
    assert not SearchEntry.objects.filter(segment=None).exists()
    for id, (_, hits, _) in zip(ids, CASES, strict=True):
        for typed in [*hits, str(id), id.hex[-6:]]:
            queries = to_queries(typed)
            candidates = reading.candidates(queries, after=UUID(int=0), before=search.LAST_ID)
            assert id.bytes in candidates, typed


def test_pages_are_whole_and_in_order_when_segments_overlap_and_change(agent, clerk):
    rng = random.Random(5)
    words = ["heron", "her iron", "Kowalska", "Kowalski", "SO0099123", "12399", "田中太郎"]
    handoffs = [about(agent, " ".join(rng.sample(words, 3))) for _ in range(50)]
    ids = [handoff.id for handoff in handoffs]
    for id in rng.sample(ids, len(ids)):
        indexing._add([id])
        segments.add_segment()
    SearchProgress.objects.create(last_event=0, older_than=None)
    ended = rng.sample(handoffs, 20)
    for handoff in ended:
        decide(clerk, handoff, edits={"amount": Decimal(rng.choice(["77.5", "90"]))})
    update_index()
    erase_handoffs([handoff.id for handoff in ended[:6]], actor="test", reason="Asked")
    assert SearchSegment.objects.count() == 5

    pairs = [" ".join(rng.sample(words, 2)) for _ in range(8)]
    for statuses in ([PENDING], [ACCEPTED], [PENDING, ACCEPTED]):
        chosen = queue.groups(caller(clerk), statuses)
        visible = list(Handoff.objects.filter(status__in=statuses).values_list("id", flat=True))
        for typed in [*words, *pairs, "refund", "kowal", "77.50", "90 heron", "zebra"]:
            queries = to_queries(typed)
            expected = sorted(search.matching(visible, queries), reverse=True)
            assert every_page(chosen, queries) == expected, typed


def test_erasure_leaves_no_term_in_a_segment_and_no_empty_segment(agent, clerk):
    secret, *others = (about(agent, reason) for reason in ["Zygmunt", *["Kettle"] * 8])
    update_index()
    decide(clerk, secret, edits={"amount": Decimal("77.5")})
    update_index()
    own = SearchPosting.objects.filter(term__in=["~zyg", "77.5", secret.id.hex])
    assert own.count() == 3
    erase_handoffs([secret.id], actor="test", reason="Asked")
    assert not own.exists()
    assert len(found(clerk, "kettle")) == 8
    erase_handoffs([decide(clerk, other).id for other in others], actor="test", reason="Asked")
    assert not SearchPosting.objects.exists()
    assert not SearchSegment.objects.exists()


def test_an_entry_that_joins_a_segment_during_a_search_is_found_once(agent, clerk, monkeypatch):
    ids = [about(agent, "Kettle").id for _ in range(9)]
    indexing._add(ids)
    candidates = reading.candidates

    def late(*queries, **between):
        assert segments.add_segment()
        return candidates(*queries, **between)

    monkeypatch.setattr(reading, "candidates", late)
    assert found(clerk, "kettle") == [str(id) for id in reversed(ids)]


def test_a_new_handoff_is_kept_out_of_a_segment_of_old_ones(agent):
    with ago(days=30):
        old = [about(agent, "Kettle") for _ in range(8)]
    about(agent, "Kettle")
    update_index()
    assert SearchSegment.objects.get().newest == max(handoff.id for handoff in old)


def test_large_entries_make_smaller_segments(agent):
    for _ in range(2):
        about(agent, " ".join(random.Random(n).randbytes(6).hex() for n in range(2000)))
    update_index()
    assert SearchSegment.objects.count() == 2


@pytest.mark.django_db(transaction=True)
def test_edits_and_erasures_wait_for_a_segment_and_new_handoffs_do_not(agent, clerk, monkeypatch):
    secret, edited, *_ = (about(agent, reason) for reason in ["Zygmunt", *["Kettle"] * 8])
    decide(clerk, secret)
    add, erasing = segments._add, []

    def elsewhere(work):
        try:
            return work()
        finally:
            connection.close()

    def index_another():
        db.query("SELECT set_config('lock_timeout', '2s', false)")
        id = about(agent, "Heron").id
        update_index()
        return SearchEntry.objects.filter(handoff=id).exists()

    def erase():
        erase_handoffs([secret.id], actor="test", reason="Asked")

    def meanwhile(*postings):
        if not erasing:
            pool.submit(elsewhere, lambda: decide(clerk, edited, edits={"amount": 777.25})).result()
            assert pool.submit(elsewhere, index_another).result()
            erasing.append(pool.submit(elsewhere, erase))
            assert not wait(erasing, timeout=0.3).done
            assert pool.submit(elsewhere, index_another).result()
        add(*postings)

    monkeypatch.setattr(segments, "_add", meanwhile)
    with ThreadPoolExecutor(2) as pool:
        update_index()
        erasing[0].result()
    update_index()
    assert len(found(clerk, "777.25")) == 1
    assert not SearchPosting.objects.filter(term="~zyg").exists()
    assert len(found(clerk, "kettle")) == 8
