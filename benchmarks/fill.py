"""Fills the database of HANDRAIL_DATA_DIR with made-up handoffs, a tenth of them pending.

    python -m benchmarks.fill 1000000

A few thousand go through the real actions, over the last 90 days. The rest are copies of those,
each with its own id, run and times. A tenth pass through two stages, and some of those are held.
The people are the demo's, such as clerk@example.org.
"""

import sys
from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from random import Random

from roles_app.site import cli

WORKFLOWS = ("permit-triage", "variances")
ORIGINALS = 2000
SPAN = timedelta(days=89)
# Each round of copies is this much older than the one before.
STEP = timedelta(seconds=7.001)
FIRST_NAMES = ["Magdalena", "José", "Åsa", "Chidi", "Priya", "Łukasz", "Noor", "Tom", "太郎"]
STEMS = [f"{a}{b}" for a in ("Ko", "Mü", "Pe", "Sa", "No", "田") for b in ("wal", "ll", "rr", "中")]
ENDINGS = ["ska", "er", "ez", "son", "ini", "ova", "sen", "ard", "ić", "oglu", "escu"]

NEW_ID = """(
    lpad(to_hex((extract(epoch FROM h.opened_at - shift) * 1000)::bigint), 12, '0')
    || '7' || right(replace(gen_random_uuid()::text, '-', ''), 19))::uuid"""


def fill(total: int) -> None:
    """Adds handoffs until there are `total`, in whole rounds of copies."""
    from django.db import connection, transaction

    from handoffs.actions.indexing import update_index
    from handoffs.models import Handoff, Notice
    from handoffs.reports import rollups
    from roles_app.site.demo import workspace
    from roles_app.site.demo.history import History

    if not Handoff.objects.filter(workflow="permit-triage").exists():
        staged = min(total, ORIGINALS) // 10
        originals = min(total, ORIGINALS) - staged
        with transaction.atomic():
            key = workspace.add_workflow(workspace.PERMITS)
            workspace.add_people()
            history = History(workspace.agent_of(key))
            history.add(originals - originals // 10, over=SPAN)
            history.add(originals // 10, over=timedelta(days=3), reviewed=False)
            history.play()
            key = workspace.add_workflow(Path(__file__).with_name("staged.yaml"))
            _add_staged(workspace.agent_of(key), history.people, staged)
            Notice.objects.all().delete()
    originals = Handoff.objects.filter(workflow__in=WORKFLOWS, run_id__regex=r"^P-\d+$")
    ids = list(originals.values_list("id", flat=True))
    have = Handoff.objects.filter(workflow__in=WORKFLOWS).count()
    rounds = range(have // len(ids), round(total / len(ids)))
    for start in range(0, len(rounds), 25):
        with transaction.atomic():
            _copy(ids, rounds[start : start + 25])
        print(f"{(rounds[start : start + 25][-1] + 1) * len(ids)} handoffs", file=sys.stderr)
    rollups.rebuild()
    update_index()
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


def _add_staged(agent, people: list, count: int) -> None:
    """One in ten stops at each stage, and half of those are on hold."""
    from handoffs import clock
    from handoffs.actions.deciding import decide_handoff
    from handoffs.actions.holding import hold_handoff
    from handoffs.actions.opening import open_handoff
    from handoffs.actions.resuming import resume_handoff
    from handoffs.domain.requests import OpenRequest
    from handoffs.domain.votes import Vote

    clerk = next(p for p in people if p.email == "clerk@example.org")
    engineer = next(p for p in people if "engineers" in p.teams and p is not clerk)
    random, now = Random(0), clock.now()
    for number in range(count):
        signers = [clerk, engineer][: number % 10]
        payload = {"address": f"{number} Heron Way"}
        request = OpenRequest(kind="grant-variance", run_id=f"P-{number}", payload=payload)
        with clock.pretend(now - random.random() * (SPAN if signers[1:] else timedelta(days=1))):
            id = open_handoff(request, actor=agent).handoff.id
            for person in signers:
                decide_handoff(id, Vote(outcome="approve"), actor=person)
            if signers[1:]:
                resume_handoff(id, actor=agent)
            elif number % 20 < 10:
                hold_handoff(id, actor=engineer if signers else clerk, reason="A survey is due.")


def _copy(ids: list, rounds: range) -> None:
    from django.db import connection
    from django.db.models import DateTimeField

    from handoffs import db
    from handoffs.models import Content, Handoff

    def copied(model: type, alias: str, **changed: str) -> str:
        names = db.attnames(model)
        values = ", ".join(changed.get(name, f"{alias}.{name}") for name in names)
        return f"INSERT INTO {model._meta.db_table} ({', '.join(names)}) SELECT {values}"

    times = [f.attname for f in Handoff._meta.concrete_fields if isinstance(f, DateTimeField)]
    handoffs = copied(
        Handoff,
        "h",
        id="copy.id",
        run_id="copy.run_id",
        escalate_at="ARRAY(SELECT t - shift FROM unnest(h.escalate_at) t)",
        **{name: f"h.{name} - shift" for name in times},
    )
    # Each copy has a customer, an order number and an amount of its own to search for.
    own = f"""left(c.payload, -1) || format(', "customer": "%s %s", "order": "SO%s", "fee": %s}}',
        (ARRAY{FIRST_NAMES})[1 + serial % {len(FIRST_NAMES)}],
        (ARRAY{STEMS})[1 + serial / 7 % {len(STEMS)}]
            || (ARRAY{ENDINGS})[1 + serial / 331 % {len(ENDINGS)}],
        lpad(serial::text, 7, '0'), round(serial % 200000 / 100.0, 2))"""
    with connection.cursor() as cursor:
        # Triggers are off: the reports' rollups are rebuilt at the end.
        cursor.execute("SET LOCAL session_replication_role = replica")
        cursor.execute(
            f"""CREATE TEMP TABLE copy ON COMMIT DROP AS
            SELECT {NEW_ID} AS id, h.id AS original, h.run_id || '-c' || round AS run_id,
                shift, (row_number() OVER () + %s)::int AS serial
            FROM handoffs_handoff h, generate_series(%s, %s) round,
                LATERAL (SELECT round * %s) s(shift)
            WHERE h.id = ANY(%s) ORDER BY 1""",
            [rounds[0] * len(ids), rounds[0], rounds[-1], STEP, ids],
        )
        cursor.execute(
            f"""ANALYZE copy;
            {handoffs} FROM copy JOIN handoffs_handoff h ON h.id = original ORDER BY copy.id;
            {copied(Content, "c", handoff_id="copy.id", payload=own)}
                FROM copy JOIN handoffs_content c ON c.handoff_id = original ORDER BY copy.id;
            INSERT INTO handoffs_run (workflow, key, started_at)
                SELECT workflow, h.run_id, opened_at FROM copy JOIN handoffs_handoff h USING (id)
                ON CONFLICT DO NOTHING"""
        )
        cursor.execute("SELECT id, original, shift FROM copy")
        _copy_events(cursor, cursor.fetchall(), ids)


def _copy_events(cursor, copies: list, ids: list) -> None:
    """Each copy's opening and hold. They are marked as any other is, so `audit verify` passes."""
    from handoffs.audit_keys import new_mark
    from handoffs.domain import jsontext
    from handoffs.models import Event

    events = defaultdict(list)
    for event in Event.objects.filter(handoff__in=ids, type__in=["handoff.opened", "handoff.held"]):
        events[event.handoff_id].append((event, event.at, jsontext.dumps(event.data)))
    columns = "at, type, actor, handoff_id, data, content_hash, mark"
    with cursor.copy(f"COPY handoffs_event ({columns}) FROM STDIN") as rows:
        for id, original, shift in copies:
            for event, at, data in events[original]:
                event.at, event.handoff_id = at - shift, id
                row = event.at, event.type, event.actor, id, data, event.content_hash
                rows.write_row((*row, new_mark(event)))


if __name__ == "__main__":
    with cli.database():
        fill(int(sys.argv[1]))
