"""Reading what an OpenID provider says. Anything missing or out of shape is a no."""

from collections.abc import Mapping
from typing import Any

from handoffs.account_actions.sso import Vouched
from handoffs.accounts import cleaning
from handoffs.domain.errors import Forbidden, Invalid

Claims = Mapping[str, Any]

# The standard's, and the one that Entra ID sends in its place.
VERIFIED_CLAIMS = ("email_verified", "xms_edov")


def read_claims(id_token: Claims, userinfo: Claims, *, oidc: Mapping[str, Any]) -> Vouched:
    subject = id_token.get("sub")
    if (
        str(id_token.get("iss")).rstrip("/") != oidc["issuer"]
        or not (isinstance(subject, str) and subject and subject.isprintable())
        or userinfo.get("sub", subject) != subject
    ):
        raise Forbidden("wrong_identity", "The provider's answer does not say who you are.")
    claims = {**userinfo, **id_token}
    return Vouched(
        issuer=oidc["issuer"],
        subject=subject,
        email=_verified_email([id_token, userinfo], oidc["verified_claim"]),
        name=_name(claims.get("name")),
        groups=_groups(claims, oidc["groups_claim"]),
    )


def _verified_email(sources: list[Claims], chosen: str) -> str:
    """The email and its mark must come together, so that one cannot vouch for another."""
    marks = [
        (source["email"], claim, source[claim])
        for source in sources
        for claim in ([chosen] if chosen else VERIFIED_CLAIMS)
        if claim in source and "email" in source
    ]
    if not marks or not all(_is_true(claim, value) for _, claim, value in marks):
        raise Forbidden("unverified_email", "The provider has not verified your email address.")
    try:
        return cleaning.email(str(marks[0][0]))
    except Invalid:
        raise Forbidden("bad_email", "The provider gave no usable email address.") from None


def _is_true(claim: str, value: object) -> bool:
    """Some providers send it as text."""
    return value is True or value == "true" or (claim, value) == ("xms_edov", "1")


def _name(value: object) -> str:
    try:
        return cleaning.line(value, "name") if isinstance(value, str) else ""
    except Invalid:
        return ""


def _groups(claims: Claims, name: str) -> frozenset[str] | None:
    """A claim's name may hold dots, or be a path such as `realm_access.roles`."""
    # Past 200 groups, Entra ID sends only a note that there are some.
    elsewhere = claims.get("_claim_names")
    is_elsewhere = isinstance(elsewhere, dict) and name in elsewhere
    if name not in claims and (is_elsewhere or (name == "groups" and claims.get("hasgroups"))):
        return None
    value: Any = claims
    for key in [name] if name in claims else name.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    listed = value if isinstance(value, list) else [value]
    return frozenset(group for group in listed if isinstance(group, str))
