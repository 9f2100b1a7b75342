from django.db import models


class Seal(models.Model):
    """Vouches for the events after the last seal. The database refuses to change or delete it."""

    number = models.BigIntegerField(primary_key=True)  # from 1, with no gap
    last_event = models.BigIntegerField()
    links = models.BinaryField()  # each event's id and hash, so that a fault can be named
    key_id = models.TextField()
    signature = models.TextField()  # covers all of the above, and the seal before


class KeyFingerprint(models.Model):
    """Lets a machine with another audit or encryption key refuse to start."""

    name = models.TextField(primary_key=True)
    fingerprint = models.TextField()
