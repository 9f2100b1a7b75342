from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone


class Team(models.Model):
    slug = models.TextField(primary_key=True)
    name = models.TextField()

    def __str__(self) -> str:
        return self.name


class User(AbstractBaseUser):
    """A person. The email is their name on the record, so it never changes."""

    email = models.EmailField(unique=True)
    name = models.TextField(blank=True)
    time_zone = models.TextField(blank=True)  # blank: the browser's
    is_active = models.BooleanField(default=True)
    is_manager = models.BooleanField(default=False)
    is_admin = models.BooleanField(default=False)
    teams = models.ManyToManyField(Team, related_name="members", blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects: BaseUserManager["User"] = BaseUserManager()

    USERNAME_FIELD = EMAIL_FIELD = "email"

    class Meta:
        constraints = [
            # One person cannot count twice towards a quorum under two spellings.
            models.CheckConstraint(condition=Q(email=Lower("email")), name="email_is_lower_case")
        ]


class Agent(models.Model):
    name = models.TextField()
    workflow = models.TextField()
    roles = ArrayField(models.TextField())
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint("workflow", "name", name="one_agent_a_name")]

    def __str__(self) -> str:
        return self.name


class Key(models.Model):
    """An agent's key or a person's token. Only its hash is kept."""

    hash = models.TextField(unique=True)
    hint = models.TextField()  # its last characters, to tell keys apart
    label = models.TextField(blank=True)
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="keys")
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="tokens")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            # No key is both an agent's and a person's, so no agent's key can decide.
            models.CheckConstraint(
                condition=Q(agent=None) ^ Q(user=None), name="key_has_one_holder"
            )
        ]
