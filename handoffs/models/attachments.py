"""Files, kept in PostgreSQL so that they are as durable as the handoffs that list them."""

from django.db import models

CHUNK_BYTES = 256 * 1024  # stored rows depend on it


class Attachment(models.Model):
    id = models.UUIDField(primary_key=True)
    agent = models.ForeignKey("accounts.Agent", models.PROTECT, null=True)
    # A reviewer's file has these in place of an agent. It is erased with its handoff.
    person = models.TextField(null=True)
    handoff_id = models.UUIDField(null=True)
    is_shared = models.BooleanField(default=False, db_default=False)  # on a comment or a vote
    name = models.TextField()
    content_type = models.TextField()  # read from its first bytes, not from the sender
    size = models.IntegerField()
    sha256 = models.TextField()
    created_at = models.DateTimeField()
    data = models.BinaryField()  # its start, of any length; the rest is in chunks

    class Meta:
        indexes = [
            models.Index(
                "handoff_id", condition=models.Q(handoff_id__isnull=False), name="reviewer_files"
            ),
        ]


class AttachmentChunk(models.Model):
    """Part of a file, so that no process need hold the whole of one."""

    pk = models.CompositePrimaryKey("attachment_id", "start")
    attachment = models.ForeignKey(Attachment, models.CASCADE, db_index=False)
    start = models.IntegerField()
    data = models.BinaryField()
