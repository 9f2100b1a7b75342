"""Percentiles from counts that can be added up.

Durations are counted in bins that are 1 s + 2% wide, each with its total. A percentile is the mean
of the bin that holds the nearest rank, so it is off by less than that bin's width, and is exact to
the millisecond when the bin holds one value.
"""

import math

_GROWTH = 0.02


def bin_sql(seconds: str) -> str:
    return f"floor(ln(1 + greatest({seconds}, 0) * {_GROWTH}) / {math.log1p(_GROWTH)})::int"


def percentiles_sql(bins: str) -> str:
    """Rows of (workflow, kind, team, count, p50, p90) for each group of the report.

    A name is null where the group spans all. `bins` has the columns listed below.
    """
    percentiles = ", ".join(
        f"round(min(mean) FILTER (WHERE upto * 100 >= total * {percent})) / 1000"
        for percent in (50, 90)
    )
    return f"""
        WITH bins (workflow, kind, team, bin, handoffs, milliseconds) AS ({bins}),
        merged AS (
            SELECT workflow COLLATE "C", kind COLLATE "C", team COLLATE "C", bin::int,
                sum(handoffs::int) AS handoffs, sum(milliseconds::float8) AS milliseconds
            FROM bins GROUP BY 4, GROUPING SETS ((), (1), (1, 2), (3))),
        ranked AS (
            SELECT workflow, kind, team, milliseconds / handoffs AS mean,
                sum(handoffs::int) OVER (peers ORDER BY bin) AS upto,
                sum(handoffs::int) OVER peers AS total
            FROM merged WINDOW peers AS (PARTITION BY workflow, kind, team))
        SELECT workflow, kind, team, max(total), {percentiles} FROM ranked GROUP BY 1, 2, 3"""
