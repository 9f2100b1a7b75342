"""Search as people type, and the index behind it."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.db import connection, transaction
from playwright.sync_api import expect

from handoffs.actions import indexing
from handoffs.actions.claims import claim_handoff
from handoffs.actions.indexing import update_index
from handoffs.audit.erasure import erase_handoffs
from handoffs.domain.search_terms import to_queries, to_vector
from handoffs.models import SearchEntry, SearchProgress
from handoffs.queries import search
from handoffs.queries.documents import page_path
from tests.cast import REFUND, caller, decide, opened
from tests.desk.forms import listed, words
from tests.harness import browser_of, eventually, sign_in

PADDING = "The customer wrote at some length. " * 10

# A value, what finds it, and what does not.
CASES = [
    ("Magdalena Kowalska", ["Kowal", "magda", "WALSKA", "kowalska, ma"], ["Kowalski", "lenakow"]),
    ("José Müller-Łęcki", ["Jose", "muller lecki", "Mu\u0308ller", "ＪＯＳＥ"], ["Josef"]),
    ("Jose Strasse", ["José", "straße"], []),
    ("Seán O’Brien", ["o'brien", "obrien", "brien", "O Brien"], []),
    ("Ольга Ёлкина", ["ольг", "елкина", "лкин"], ["Олег"]),
    ("प्रिया शर्मा", ["शर्मा", "प्रिया"], ["वर्मा"]),
    ("SO0099123", ["99123", "0991", "so-0099123", "SO 0099123", "#99123"], ["99124", "12399"]),
    ("INV-2026.0042", ["inv20260042", "0042", "INV-2026.0042", "inv-2026"], ["0043"]),
    ("ana.li@example.org", ["ana.li@example.org", "ana.li", "example"], ["ana.lo"]),
    ("DE89 3704 0044", ["de89 3704", "0044", "DE8937040044", "37040044"], ["00443704"]),
    ("Call +44 20 7946 0958", ["79460958", "+442079460958"], []),
    (Decimal("0.5"), [".5", "$.50", "0,50"], [".05"]),
    ("2027-01-04 at 10.0.0.12", ["2027-01-04", "10.0.0.12"], ["2027-02-04"]),
    (Decimal("420.5"), ["420.50", "$420.50", "420,5", "420.50 USD", "€ 420,50", "420"], ["5.420"]),
    (Decimal("5.420"), ["5.42", "5,420"], ["420.5", "420", "5420"]),
    (Decimal("420.55"), ["420.55"], ["420.5"]),
    (420, ["420.00", "420,-", "420円"], ["420.01", "42.0"]),
    (Decimal("1234.5"), ["1,234.50", "1.234,50", "1 234,50", "1'234.50", "EUR1234.5"], ["234.5"]),
    (Decimal("1.2E+6"), ["1,200,000", "12,00,000", "1\u202f200\u202f000"], []),
    ("Pay $1,234.50 or 9 870,25 zł", ["1234.5", "1234", "9870.25"], ["1234.05"]),
    ({"stock": {"WIDGET-77": 4, "ana@example.org": 1}}, ["widget77", "ana@example"], ["stock"]),
    (88123456, ["3456", "88,123,456"], []),
    ("田中太郎", ["田中", "太郎", "中太郎", "郎", "田中 太郎"], ["中田", "田中次郎"]),
    ("ﾔﾏﾀﾞさんの注文A12", ["ヤマダ", "注文", "a12"], []),
    ("김민준 สมชาย", ["민준", "김", "ชาย"], ["준민"]),
    (
        f"{PADDING} Order SO0099123 of 田中太郎 for Kowalska cost $420.50.",
        ["99123", "田中太郎", "中太", "kowal", "420.5"],
        ["walska"],
    ),
]


def matches(value, typed):
    sql, queries = "SELECT %s::tsvector @@ ALL(%s::tsquery[])", to_queries(typed)
    with connection.cursor() as cursor:
        cursor.execute(sql, [to_vector([value]), [query.text for query in queries]])
        return bool(queries) and cursor.fetchone()[0]


def found(user, text, **query):
    return listed(browser_of(user).get("/", {"q": text, **query}))


def test_a_value_is_found_however_it_is_typed(db):
    assert [(v, typed) for v, hits, _ in CASES for typed in hits if not matches(v, typed)] == []
    assert [(v, typed) for v, _, misses in CASES for typed in misses if matches(v, typed)] == []


def test_any_text_can_be_indexed_and_finds_itself(db):
    rng = random.Random(3)
    pieces = [*"ab0129 .,'-$\\:&|!()<>*\"~_\néßİﬁ½٣田中ー\u200b\u0301\ud800😀ﷺ", " 000", "usd"]
    for _ in range(1500):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 9)))
        assert matches(text, text) or not to_queries(text), ascii(text)


def test_the_largest_requests_fit_in_the_index(db):
    rng = random.Random(4)
    han = "".join(chr(rng.randrange(0x20000, 0x2A000)) for _ in range(250_000))
    rows = [f"{rng.random():.9f} {rng.randbytes(9).hex()}" for _ in range(30_000)]
    for value in (han, [han[at : at + 50] for at in range(0, len(han), 50)], rows, "9" * 300_000):
        assert matches(["kettle", value, Decimal("1e999999")], "kettle")


def test_the_last_row_of_a_long_table_is_found_by_the_start_of_its_words(db):
    rows = [f"Spare part SKU{number:05}" for number in range(5000)]
    assert all(matches(rows, f"sku{number:05}") for number in (0, 690, 695, 696, 697, 4999))


def test_search_reads_titles_ids_and_nested_and_edited_values(agent, clerk, teammate):
    handoff = opened(agent, payload=REFUND | {"details": [{"note": "Kettle"}]}, run_id="t-8841")
    loss = opened(agent, "write-off", {"amount": 9000})
    update_index()
    decide(clerk, handoff, edits={"amount": Decimal("77.5")})
    decide(teammate, loss, edits={"amount": Decimal("90.25")}, answers={"ledger": "goodwill"})
    update_index()
    for text in ("refund A-1007", "T-8841", "'kettle' & !:*", "77.50", "420.00", str(handoff.id)):
        assert found(clerk, text) == [str(handoff.id)], text
    id = str(handoff.id)
    for text in (id[-6:], id[-17:], f"urn:uuid:{id}", f"https://example.org/handoffs/{id}/?q=x"):
        assert found(clerk, text) == [id], text
    assert found(clerk, "90,25 goodwill") == [str(loss.id)]
    for text in ("kettle B-2", "'", "\\"):
        assert "Nothing matches" in words(browser_of(clerk).get("/", {"q": text}))


@pytest.mark.parametrize("most", [300, 1], ids=["few results", "many results"])
def test_take_next_claims_the_most_urgent_free_result(agent, clerk, teammate, monkeypatch, most):
    monkeypatch.setattr(search, "MOST_SORTED", most)
    for _ in range(2):
        opened(agent, priority="urgent")
    held, high, low = (
        opened(agent, payload=REFUND | {"reason": "Kowalska"}, priority=priority)
        for priority in ("urgent", "high", "low")
    )
    claim_handoff(held.id, actor=caller(teammate))
    update_index()
    client = browser_of(clerk)
    assert client.post("/handoffs/next/?q=kowal&priority=low").url.startswith(page_path(low))
    assert client.post("/handoffs/next/?q=kowal").url.startswith(page_path(high))
    for address in ("?q=zebra", "?q=zebra&view=mine", "?q=%27"):
        assert "nothing for you" in words(client.post(f"/handoffs/next/{address}", follow=True))


@pytest.mark.parametrize("few", [1500, 0], ids=["short queue", "long queue"])
def test_a_search_lists_what_its_view_holds_newest_first(agent, clerk, monkeypatch, few):
    monkeypatch.setattr(search, "FEW", few)
    voted, old, new = (opened(agent, "write-off", {"amount": 9000}) for _ in range(3))
    decide(clerk, voted, answers={"ledger": "goodwill"})
    for handoff in (old, new):
        claim_handoff(handoff.id, actor=caller(clerk))
    update_index()
    client = browser_of(clerk)
    views = {"teams": [new, old], "mine": [new, old], "everything": [new, old, voted]}
    for view, held in views.items():
        page = client.get("/", {"q": "9000", "view": view})
        assert listed(page) == [str(handoff.id) for handoff in held], view


def test_older_handoffs_are_indexed_in_batches_and_the_page_says_so(agent, clerk, monkeypatch):
    monkeypatch.setattr(indexing, "OLDER_IN_A_BATCH", 2)
    monkeypatch.setattr(indexing, "EVENTS_IN_A_BATCH", 2)
    older = [opened(agent) for _ in range(5)]
    assert "still indexing" in words(browser_of(clerk).get("/?q=broken"))
    update_index()
    newer = [opened(agent) for _ in range(5)]
    update_index()
    assert "still indexing" not in words(browser_of(clerk).get("/?q=broken"))
    assert found(clerk, "broken") == [str(h.id) for h in reversed(older + newer)]


def in_a_thread(work):
    try:
        return work()
    finally:
        connection.close()


def test_an_open_that_commits_late_is_not_missed(transactional_db, agent, clerk):
    update_index()
    with ThreadPoolExecutor() as pool, transaction.atomic():
        late = opened(agent, run_id="late")
        early = pool.submit(in_a_thread, lambda: opened(agent, run_id="early")).result()
        pool.submit(in_a_thread, update_index).result()
        assert found(clerk, "early") == [str(early.id)]
    update_index()
    assert found(clerk, "late") == [str(late.id)]


def test_erasure_during_indexing_leaves_no_terms(transactional_db, agent, clerk, monkeypatch):
    handoff, has_read = decide(clerk, opened(agent)), threading.Event()

    def erasure_waits():
        with connection.cursor() as cursor:
            cursor.execute("SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
            return cursor.rowcount

    def slowly(*values, **options):
        has_read.set()
        eventually(erasure_waits)
        return to_vector(*values, **options)

    monkeypatch.setattr(indexing, "to_vector", slowly)
    with ThreadPoolExecutor() as pool:
        indexed = pool.submit(in_a_thread, update_index)
        assert has_read.wait(30)
        erase_handoffs([handoff.id], actor="test", reason="Asked")
        indexed.result()
    assert not SearchEntry.objects.exists()
    SearchProgress.objects.all().delete()
    update_index()
    assert not SearchEntry.objects.exists()


def test_a_clerk_searches_within_the_filters_and_takes_the_result(stack, page, agent, clerk):
    opened(agent, priority="urgent")
    for priority in ("high", "low"):
        opened(agent, payload=REFUND | {"order_id": f"Kowalska {priority}"}, priority=priority)
    eventually(lambda: len(found(clerk, "kowal")) == 2)
    sign_in(page, clerk)
    page.goto("/?priority=low")
    page.get_by_label("Search handoffs").fill("Kowal")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Search")
    expect(page.locator("td.what a")).to_have_text(["Refund 420 on order Kowalska low"])
    page.get_by_role("button", name="Take next").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Kowalska low")
