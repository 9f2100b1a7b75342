"""Prints a session cookie for a person in the database of HANDRAIL_DATA_DIR."""

import sys

from roles_app.site import cli

if __name__ == "__main__":
    with cli.database():
        from django.conf import settings
        from django.test import Client

        from handoffs.accounts.models import User

        client = Client()
        client.force_login(User.objects.get(email=sys.argv[1]))
        print(
            f"{settings.SESSION_COOKIE_NAME}={client.cookies[settings.SESSION_COOKIE_NAME].value}"
        )
