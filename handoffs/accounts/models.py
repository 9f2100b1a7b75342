from typing import ClassVar, Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.crypto import salted_hmac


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
    # Nobody invited them: a group at the single sign-on provider made their account.
    admitted_by_group = models.BooleanField(db_default=False, default=False)
    # Set while the provider's groups give them rights. Their tokens work only until then, since
    # only a sign-in shows that they are still in those groups.
    groups_trusted_until = models.DateTimeField(null=True)
    session_salt = models.TextField(blank=True, db_default="", default="")  # a new one signs out
    away_until = models.DateTimeField(null=True)
    cover = models.TextField(null=True)  # the email of whoever took over their claims

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    USERNAME_FIELD = EMAIL_FIELD = "email"

    class Meta:
        constraints = [
            # One person cannot count twice towards a quorum under two spellings.
            models.CheckConstraint(condition=Q(email=Lower("email")), name="email_is_lower_case")
        ]

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        signed = self.password + self.session_salt
        return salted_hmac("handrail.session", signed, secret, algorithm="sha256").hexdigest()

    @property
    def has_password(self) -> bool:
        return bool(self.password) and self.has_usable_password()


class Agent(models.Model):
    name = models.TextField()
    workflow = models.TextField()
    roles = ArrayField(models.TextField())
    is_active = models.BooleanField(default=True)
    reactivated_at = models.DateTimeField(null=True)  # all that it asked for before then is void
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint("workflow", "name", name="one_agent_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def subject(self) -> str:
        """What the audit log files its changes under."""
        return f"agent:{self.workflow}/{self.name}"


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


class DeployToken(models.Model):
    """It can apply one workflow's spec. Only its hash is kept."""

    hash = models.TextField(unique=True)
    hint = models.TextField()
    label = models.TextField(blank=True)
    workflow = models.TextField()
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)


class Link(models.Model):
    """A one-time link that sets a password. Only its hash is kept, and using it deletes it."""

    class Purpose(models.TextChoices):
        FIRST_RUN = "first-run"
        INVITATION = "invitation"
        RESET = "reset"

    purpose = models.TextField(choices=Purpose)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="links")
    hash = models.TextField(unique=True)
    expires_at = models.DateTimeField()


class Identity(models.Model):
    """Who a person is at the single sign-on provider."""

    user = models.ForeignKey(User, models.PROTECT, related_name="identities")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint("issuer", "subject", name="identity_has_one_person"),
            # An email that the provider gives to someone new does not open the old account.
            models.UniqueConstraint("issuer", "user", name="person_has_one_identity"),
        ]


class GroupRule(models.Model):
    """What the members of one of the provider's groups are given."""

    group = models.TextField()
    team = models.TextField(null=True)  # a slug, the managers' included; null makes administrators

    class Meta:
        constraints = [
            models.UniqueConstraint("group", "team", nulls_distinct=False, name="one_group_rule")
        ]
