"""What agents and people do. Each life is one function, which opens at least one handoff."""

from benchmarks.chaos.lives import autonomy, chat, overseeing, reviewing
from benchmarks.chaos.lives.plain import plain

EVERY = 8  # the lives between these are plain
_COMMON = (
    reviewing.stages,
    reviewing.withdrawal,
    reviewing.undo,
    reviewing.question,
    reviewing.hold,
)
_RARE = (
    chat.slack,
    autonomy.spot_checks,
    autonomy.grant,
    autonomy.cap,
    overseeing.version,
    overseeing.pause,
)
_TURNS = _RARE + _COMMON * 4


def life_of(number, world):
    """A life that would have to queue gives up its turn, or a backlog of them could build up."""
    turn, rest = divmod(number, EVERY)
    life = _TURNS[turn % len(_TURNS)]
    lock = {
        chat.slack: world.inbox.room,
        autonomy.spot_checks: world.earning,
        overseeing.version: world.deploying,
    }.get(life)
    return plain if rest or (lock and lock.locked()) else life
