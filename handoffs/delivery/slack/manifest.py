"""The description from which Slack makes the app."""

import json
from typing import Any
from urllib.parse import urlencode

# `im:history` finds a message again when Slack took it but its answer was lost.
SCOPES = ("chat:write", "im:history", "im:write", "users:read", "users:read.email")

MANIFEST: dict[str, Any] = {
    "display_information": {
        "name": "Handrail",
        "description": "Decide what AI agents ask of you.",
    },
    "features": {
        "bot_user": {"display_name": "Handrail", "always_online": False},
        "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": True},
    },
    "oauth_config": {"scopes": {"bot": list(SCOPES)}},
    "settings": {
        "socket_mode_enabled": True,
        "interactivity": {"is_enabled": True},
        "org_deploy_enabled": False,
        "token_rotation_enabled": False,
    },
}


def as_text() -> str:
    return json.dumps(MANIFEST, indent=2)


def creation_url() -> str:
    query = urlencode({"new_app": 1, "manifest_json": json.dumps(MANIFEST, separators=(",", ":"))})
    return f"https://api.slack.com/apps?{query}"
