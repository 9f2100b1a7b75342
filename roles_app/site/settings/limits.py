"""Limits on requests, and the timers that no spec sets."""

from roles_app.site.settings import env

MAX_BODY_BYTES = env.number("MAX_BODY_BYTES", 1024 * 1024)
MAX_JSON_DEPTH = env.number("MAX_JSON_DEPTH", 64)
MAX_ATTACHMENT_BYTES = env.number("MAX_ATTACHMENT_BYTES", 25 * 1024 * 1024)
MAX_REQUESTS_PER_KEY = env.number("MAX_REQUESTS_PER_KEY", 256)
MAX_PENDING_PER_AGENT = env.number("MAX_PENDING_PER_AGENT", 250_000)
SURGE_HANDOFFS = env.number("SURGE_HANDOFFS", 200, least=1)
MAX_EQUAL_CALLS = env.number("MAX_EQUAL_CALLS", 20, least=1)
MAX_REJECTIONS = env.number("MAX_REJECTIONS", 3)
CLIENT_SECONDS = env.number("CLIENT_SECONDS", 20, least=1)

CLAIM_SECONDS = env.number("CLAIM_SECONDS", 30 * 60)
UNRESUMED_SECONDS = env.number("UNRESUMED_SECONDS", 15 * 60)
DOWNTIME_SECONDS = env.number("DOWNTIME_SECONDS", 5)
GRACE_SECONDS = env.number("GRACE_SECONDS", 15 * 60)

# A form sends each byte of text as up to three, and a payload's fields twice.
DATA_UPLOAD_MAX_MEMORY_SIZE = 6 * MAX_BODY_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

# Each web process has this many threads for agents and as many for people's tokens, and its own
# for pages. Each thread keeps a database connection.
API_THREADS = env.number("API_THREADS", 8, least=1)
PAGE_THREADS = env.number("PAGE_THREADS", 4, least=1)
