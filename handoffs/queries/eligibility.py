"""Who is barred from a handoff, who is needed for a later stage, and whom it may be given to."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.db.models import QuerySet
from msgspec.structs import replace

from handoffs import clock
from handoffs.accounts.keys import active_people
from handoffs.accounts.models import User
from handoffs.domain import jsontext
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict
from handoffs.domain.exclusions import Exclusion, emails_at
from handoffs.domain.kinds import humanize
from handoffs.domain.slas import Sla
from handoffs.domain.stages import Route, Stage
from handoffs.models import Content, Handoff
from handoffs.queries.clocks import clock_of
from handoffs.queries.handoffs import approved_payload, may_decide
from handoffs.queries.kinds import kinds_of, route_of, site_calendar
from handoffs.queries.teams import team_names
from handoffs.queries.votes import editors_of

# For each stage's key: the people who may not decide it, each with the rule that says so.
Barred = dict[tuple[str, str], dict[str, Exclusion]]


def barred_from(handoff: Handoff, route: Route, *edited: dict[str, Any]) -> Barred:
    """By the payload as it was sent, as it stands and as `edited`. Empty without `not_by`."""
    rules = {p.stage.key: route.exclusions(p.stage) for p in route.stages}
    if not (distinct := {rule for own in rules.values() for rule in own}):
        return {}
    payloads = [jsontext.loads(handoff.content.payload), approved_payload(handoff), *edited]
    named = {rule: list(_named_by(rule, handoff, payloads)) for rule in distinct}
    return {key: {e: rule for rule in own for e in named[rule]} for key, own in rules.items()}


def _named_by(rule: Exclusion, handoff: Handoff, payloads: list[dict[str, Any]]) -> Iterator[str]:
    in_run = Handoff.objects.filter(run_id=handoff.run_id, workflow=handoff.workflow)
    if rule.field and rule.owed:
        asked = Content.objects.filter(handoff__in=in_run.filter(kind=rule.owed))
        facts = jsontext.loads(handoff.content.evidence).get("facts", {})
        payloads = [*payloads, facts, *map(jsontext.loads, asked.values_list("payload", flat=True))]
    if rule.field:
        yield from (email for payload in payloads for email in emails_at(payload, rule.field))
        return
    others = in_run.filter(kind=rule.deciders_of).exclude(id=handoff.id).exclude(voters=[])
    for other in others.only("definition", "route", "voters", "status"):
        yield from (*other.voters, *route_of(other).signers)


def route_under(
    handoff: Handoff, route: Route, required: Sequence[Stage], declared: Sequence[Stage]
) -> Route:
    """`Route.under`, without the votes given for a team that has lost its say.

    That is one which `also` no longer lists, or to which it was reassigned before it had stages.
    """
    now, lost = route.under(required, declared), {}
    for old in route.stages:
        if old.by and (position := now.find(old.stage)) is not None:
            stage = now.stages[position].stage
            dropped = {*old.stage.also} - {*stage.teams}
            if now.is_staged and not route.is_staged:
                dropped |= {handoff.team} - {*stage.teams, *stage.sla.escalates_to}
            if dropped:
                lost[stage.key] = [
                    email
                    for email, person in active_people(list(old.by)).items()
                    if person.teams & dropped and person.teams.isdisjoint(stage.teams)
                ]
    return now.without(lost)


def removed_for_also(handoff: Handoff, route: Route, as_sent: Sequence[Stage]) -> list[Stage]:
    """The stages that an edit removed, by right of a team that their `also` no longer lists."""
    removed = [s for s in as_sent if s.team in route.bypassed and route.find(s) is None]
    editors = active_people(editors_of(handoff)).values() if removed else ()
    return [s for s in removed if all(each.teams.isdisjoint(s.teams) for each in editors)]


def removed_by_barred(handoff: Handoff, route: Route, as_sent: Sequence[Stage]) -> list[Stage]:
    """The stages that an edit removed, where the editor whose say that was is now barred."""
    removed = [stage for stage in as_sent if route.find(stage) is None]
    if not (removed and (barred := barred_from(handoff, route.keeping(removed)))):
        return []
    editors = editors_of(handoff)
    people = active_people(editors)

    def is_barred(stage: Stage) -> bool:
        for email in editors:
            if email in barred[stage.key]:
                return True
            if email in people and not people[email].teams.isdisjoint(stage.teams):
                break
        return False

    return list(filter(is_barred, removed))


def barred_accounts(handoff: Handoff, route: Route) -> list[str] | None:
    """The value of `Handoff.barred`. It keeps no address of someone who has no account."""
    if not (emails := barred_from(handoff, route).get(route.current.stage.key)):
        return None
    accounts = User.objects.filter(email__in=list(emails)).order_by("email")
    return list(accounts.values_list("email", flat=True)) or None


def why_barred(handoff: Handoff, email: str) -> str | None:
    """For a pending handoff, as things are now."""
    route = route_of(handoff)
    rule = barred_from(handoff, route).get(route.current.stage.key, {}).get(email)
    return explain(rule) if rule else None


def why_barred_anywhere(handoff: Handoff, email: str) -> str | None:
    """By any of its stages. For a handoff that has not been erased."""
    by_stage = barred_from(handoff, route_of(handoff)).values()
    return next((explain(barred[email]) for barred in by_stage if email in barred), None)


def explain(rule: Exclusion) -> str:
    if rule.field:
        return f"You may not decide this, because it names you, as “{humanize(rule.field)}”."
    return (
        f"You may not decide this, because you decided “{humanize(rule.deciders_of)}” in its run."
    )


@lru_cache(maxsize=256)
def kinds_that_bar_deciders(version_id: int) -> frozenset[str]:
    """The kinds that some `deciders_of` names, in this version."""
    by_id = kinds_of(version_id)
    stages = (s for roles in by_id.values() for k in roles.values() for s in k.rules.all_stages)
    return frozenset(rule.deciders_of for stage in stages for rule in stage.not_by)


def stage_left_short(handoff: Handoff, route: Route, person: Person) -> Stage | None:
    """Nobody signs two stages, so the person's vote on `route` may leave another too few people."""
    others = [p for p in route.stages if not p.agreed and person.email not in p.by]
    wanting = [p.stage for p in others if not person.teams.isdisjoint(p.stage.teams)]
    if not wanting or person.email not in route.signers:
        return None
    if night := _night_team_next(handoff, route):
        stage = route.current.stage
        covered = replace(route.current, stage=replace(stage, also=(*stage.also, night)))
        others = [covered if p is route.current else p for p in others]
    rest, barred = replace(route, stages=tuple(others)), barred_from(handoff, route)
    free = {e: p.teams for e, p in active_people().items() if e not in route.signers}
    without_them = rest.seats_filled(free, barred)
    for stage in wanting:
        there = {person.email: person.teams & set(stage.teams)}
        if rest.seats_filled(free | there, barred) > without_them:
            return stage
    return None


def _night_team_next(handoff: Handoff, route: Route) -> str | None:
    """The team that is added if `route` begins another stage now, outside its working hours.

    Nobody knows when the stages after that will begin, so they cannot count on a night team.
    """
    if route.find(route_of(handoff).current.stage) == route.position:
        return None
    if any(old.sent_back for old in clock_of(handoff).other_stages.values()):
        return None  # that stage may carry on a clock that began by day
    night = night_sla(route.current.stage.sla, clock.now())
    return night.team if night else None


def night_sla(sla: Sla, at: datetime) -> Sla | None:
    """Its `outside_hours`, if that counts for a stage that begins at this instant."""
    is_closed = sla.outside_hours and not (sla.calendar or site_calendar()).is_open(at)
    return sla.outside_hours if is_closed else None


def needed_later(handoff: Handoff, person: Person) -> Stage | None:
    """The stage for whose sake they may not approve the current one."""
    route = route_of(handoff)
    if person.email in handoff.voters:
        return None
    signed = route.signed(route.position, [*route.current.by, person.email])
    return stage_left_short(handoff, signed, person)


def kept_for(stage: Stage) -> Conflict:
    """The refusal for someone whom that later stage needs."""
    detail = (
        "Leave this stage to someone else. Nobody signs two stages, and the team "
        f"{team_names(stage.team)} needs you for a later one."
    )
    return Conflict("needed_later", detail)


def already_voted() -> Conflict:
    return Conflict("already_voted", "You have approved this. It now needs someone else.")


def away() -> QuerySet[User]:
    return User.objects.filter(away_until__gt=clock.now())


def can_take(handoff: Handoff, email: str) -> bool:
    """Whether it may be given to them."""
    person = active_people([email]).get(email)
    if person is None or email in handoff.voters or not may_decide(person, handoff):
        return False
    return not (away().filter(email=email).exists() or needed_later(handoff, person))


def assignee(handoff: Handoff, route: Route) -> str | None:
    """The person with whom its current stage starts, if it is not the team."""
    field = route.current.stage.assign_to
    named = emails_at(approved_payload(handoff), field)[:1] if field else []
    if named and route.night:  # Someone who works by day would keep it from the night team.
        named = [
            e for e, person in active_people(named).items() if route.night.team in person.teams
        ]
    return next((email for email in named if can_take(handoff, email)), None)
