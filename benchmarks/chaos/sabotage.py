"""Ways to make the server break one promise, to show that the checker notices."""

from tests.harness.faults import outsider

_WITHDRAWS = "NEW.withdrawn_at IS DISTINCT FROM OLD.withdrawn_at"
# The database forgets: which write, when, and what it stores instead.
TRIGGERS = {
    "resume": ("UPDATE ON handoffs_handoff", "NEW.status = 'accepted'", "NEW.collected_at = NULL"),
    "escalation": ("UPDATE ON handoffs_handoff", "true", "NEW.escalation_level = 0"),
    "webhook": ("INSERT ON handoffs_webhook", "true", "NEW.next_at = NULL"),
    "withdrawal": ("UPDATE ON handoffs_handoff", _WITHDRAWS, "NEW = OLD"),
    "question": ("UPDATE ON handoffs_handoff", "true", "NEW.questions = NULL"),
    "answer": (
        "INSERT ON handoffs_event",
        "NEW.type = 'handoff.question_answered'",
        "NEW.type = 'handoff.commented'",
    ),
    "hold": ("UPDATE ON handoffs_handoff", "true", "NEW.held_until = NULL"),
    "pause": ("INSERT ON handoffs_pause", "true", "NEW.ended_at = NEW.started_at"),
    "revocation": ("UPDATE ON roles_app_grant", "true", "NEW.revoked_at = NULL; NEW.uses = 0"),
    "slack": ("UPDATE ON slack_post", "OLD.ts <> ''", "NEW.next_at = NULL"),
}
# The server is given a laxer spec than the one that the checker knows.
EDITS = {
    "stage": ("approvals: 2", "approvals: 1"),
    "undo": ("undo_window: 2 s", "rationale: optional"),
    "void": ("minimum: 0", "minimum: -1"),
    "grant": ("max_uses: 3", "max_uses: 9"),
    "cap": ("value: 100", "value: 160"),
    "spot-check": ("after: 3, sample: 25%", "after: 1, sample: 1%"),
}
KINDS = [*TRIGGERS, *EDITS]


def damaged_spec(kinds, spec):
    for kind in EDITS.keys() & kinds:
        spec = spec.replace(*EDITS[kind])
    return spec


def damage_database(kinds):
    with outsider() as link:
        for kind in TRIGGERS.keys() & kinds:
            write, condition, instead = TRIGGERS[kind]
            link.execute(f"""
                CREATE FUNCTION forget_{kind}() RETURNS trigger LANGUAGE plpgsql
                    AS $$ BEGIN {instead}; RETURN NEW; END $$;
                CREATE TRIGGER forget_{kind} BEFORE {write}
                    FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION forget_{kind}()""")
