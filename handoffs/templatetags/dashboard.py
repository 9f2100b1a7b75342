"""Numbers that link to their handoffs: `{% load dashboard %}`. Each tag needs `scope`."""

import math
from typing import Any

from django import template
from django.utils.html import format_html

from handoffs.queries.teams import team_label
from handoffs.reports import links, schemas, wording
from handoffs.reports.periods import Unit, day_of
from handoffs.templatetags.handrail import NOTHING, duration

register = template.Library()
register.filter(wording.period_name)
register.filter(wording.attained)

_VERDICTS: dict[schemas.Verdict, tuple[str, str]] = {
    "could-relax": ("Could be relaxed", "ok"),
    "overconfident": ("Overconfident", "danger"),
    "keep": ("Keep the gate", "info"),
    "unclear": ("Not yet clear", ""),
    "too-few": ("Too few to judge", ""),
}


@register.simple_tag(takes_context=True)
def address(context: template.Context, name: str, row: Any = None, **facets: str) -> str:
    return links.list_address(context["scope"], name, row, **facets)


@register.simple_tag(takes_context=True)
def number(
    context: template.Context, row: Any, name: str, count: int | None = None, **facets: str
) -> str:
    """The row's number of that name, unless `count` is given."""
    count = getattr(row, name) if count is None else count
    if not count:
        return format_html('<span class="zero">{}</span>', 0)
    href = address(context, name, row, **facets)
    return format_html('<a class="figure" href="{}">{}</a>', href, f"{count:,}")


@register.simple_tag(takes_context=True)
def attainment(context: template.Context, row: schemas.Flow) -> str:
    href = address(context, "attainment", row)
    return _statistic(href, row.met + row.breached, wording.attained(row))


@register.simple_tag(takes_context=True)
def percentile(context: template.Context, row: schemas.Totals, name: str, which: str) -> str:
    times = getattr(row, name)
    return _statistic(address(context, name, row), times.count, duration(getattr(times, which)))


def _statistic(href: str, count: int, text: str) -> str:
    if not count:
        return format_html('<span class="zero">{}</span>', NOTHING)
    title = f"Of {count:,} handoff{'s' * (count != 1)}"
    return format_html('<a class="figure" href="{}" title="{}">{}</a>', href, title, text)


@register.simple_tag(takes_context=True)
def step_name(context: template.Context, step: schemas.FlowStep, unit: Unit) -> str:
    return wording.step_name(day_of(step.start, context["scope"].period.zone), unit)


@register.filter
def named_in(slug: str, team_names: dict[str, str]) -> str:
    return team_label(team_names, slug)


@register.filter
def age_name(age: str) -> str:
    return links.AGE_NAMES[age]


@register.simple_tag
def verdict(row: schemas.Agreement) -> str:
    name, tone = _VERDICTS[row.verdict]
    return format_html('<span class="badge {}">{}</span>', tone, name)


@register.filter
def interval(row: schemas.Agreement) -> str:
    """Rounded outwards, so that it claims no more than the data does."""
    low, high = (round(100 * share, 6) for share in (row.unchanged_low, row.unchanged_high))
    return f"{math.floor(low)}–{math.ceil(high)}%"


@register.inclusion_tag("reports/bar.html")
def bar(whole: int, **parts: int) -> dict[str, Any]:
    """Parts of a whole, end to end. Each part's name is its class."""
    segments, x = [], 0.0
    for name, part in parts.items():
        width = 100 * part / (whole or 1)
        segments.append((name, f"{x:.2f}", f"{width:.2f}"))
        x += width
    return {"segments": segments}
