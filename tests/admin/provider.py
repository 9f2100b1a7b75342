"""A real OpenID provider on loopback."""

import os
from contextlib import contextmanager
from unittest import mock

import httpx2
from oidc_provider_mock import run_server_in_thread

from roles_app.site.settings import signin


class Provider:
    def __init__(self, url, http):
        self.url, self.http = url, http
        self.env = {
            "HANDRAIL_OIDC_ISSUER": url,
            "HANDRAIL_OIDC_CLIENT_ID": "handrail",
            "HANDRAIL_OIDC_CLIENT_SECRET": "the-client-secret",
            "HANDRAIL_OIDC_NAME": "County login",
        }

    def settings(self, **env):
        """What `settings.OIDC` would be."""
        with mock.patch.dict(os.environ, self.env | env):
            return signin._oidc()

    def knows(self, subject, **claims):
        claims = {"email": f"{subject}@example.org", "email_verified": True, **claims}
        claims = {name: value for name, value in claims.items() if value is not None}
        self.http.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()

    def authorize(self, client, form, then="/me/"):
        """Leaves from Django's test client, and returns the address to come back to."""
        away = client.post("/accounts/oidc/sso/login/", {"next": then}).url
        back = httpx2.URL(self.http.post(away, data=form).headers["Location"])
        # This provider leaves the state out of a refusal, though RFC 6749 requires it.
        return str(back.copy_set_param("state", httpx2.URL(away).params["state"]))

    def sign_in(self, client, subject, **claims):
        self.knows(subject, **claims)
        return client.get(self.authorize(client, {"sub": subject}), follow=True)


@contextmanager
def running():
    with (
        # The provider's library refuses plain HTTP without the first.
        mock.patch.dict(os.environ, {"AUTHLIB_INSECURE_TRANSPORT": "1", "no_proxy": "*"}),
        run_server_in_thread() as server,
        httpx2.Client(trust_env=False, timeout=60) as http,
    ):
        yield Provider(f"http://localhost:{server.server_port}", http)
