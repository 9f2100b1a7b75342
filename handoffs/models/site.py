from django.db import models


class Site(models.Model):
    """The state of the whole installation, in one row."""

    swept_at = models.DateTimeField(null=True)
    recovered_at = models.DateTimeField(null=True)  # the first sweep after the last downtime
    held_since = models.DateTimeField(null=True)  # while set, nothing expires or is delivered
    # Handrail's time less the database's, in seconds: see handoffs.actions.timekeeping.
    clock_offset = models.FloatField(default=0, db_default=0)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_site")]


class SiteHours(models.Model):
    """The site's time zone and working hours. A change adds a row: open handoffs keep theirs."""

    calendar = models.TextField()  # domain.calendars.Calendar, as JSON
