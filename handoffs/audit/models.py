from django.db import models


class Seal(models.Model):
    """Vouches for the events after the last seal. Only retention can change or delete it."""

    number = models.BigIntegerField(primary_key=True)  # from 1
    last_event = models.BigIntegerField()
    links = models.BinaryField()  # each event's id and hash, so that a fault can be named
    key_id = models.TextField()
    signature = models.TextField()  # covers all of the above, and the seal before
    # Once retention has taken links out, `signature` only ties the next seal and a head to it.
    follows = models.BigIntegerField(null=True)  # the last seal before it that is left
    pruned = models.TextField(null=True)  # the signature of what is left

    class Meta:
        indexes = [
            models.Index("last_event", name="seal_last_event"),
            models.Index("number", condition=models.Q(links=b""), name="seal_empty"),
        ]


class Upgrade(models.Model):
    """Where the records of 0.1.0 end. It promised to keep them, so they go only when asked."""

    at = models.DateTimeField()
    last_event = models.BigIntegerField()
    last_run = models.BigIntegerField()


class KeyFingerprint(models.Model):
    """Lets a machine with another audit or encryption key refuse to start."""

    name = models.TextField(primary_key=True)
    fingerprint = models.TextField()
