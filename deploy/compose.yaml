# Not run: this file has never been started. docs/run/deployment.md says what has been tested.
name: handrail

x-handrail: &handrail
  build: ..
  init: true
  restart: unless-stopped
  environment:
    HANDRAIL_BASE_URL: ${HANDRAIL_BASE_URL:?The address that people will use}
    HANDRAIL_DATABASE_URL: postgresql://handrail:${POSTGRES_PASSWORD:?Letters and digits}@postgres/handrail
    HANDRAIL_REDIS_URL: redis://redis:6379/0
    # A proxy on the host reaches the published port through this network's gateway.
    HANDRAIL_TRUSTED_PROXIES: ${HANDRAIL_TRUSTED_PROXIES:-172.30.88.1}
    # These come from the shell or from .env, where they are set.
    HANDRAIL_ACCESS_LOG:
    HANDRAIL_ALLOWED_HOSTS:
    HANDRAIL_API_THREADS:
    HANDRAIL_AUDIT_KEY:
    HANDRAIL_CLAIM_SECONDS:
    HANDRAIL_CLIENT_SECONDS:
    HANDRAIL_CONDA_CHANNEL:
    HANDRAIL_DELIVERY_LOG_DAYS:
    HANDRAIL_DELIVERY_SECONDS:
    HANDRAIL_DOWNTIME_SECONDS:
    HANDRAIL_ENCRYPTION_KEY:
    HANDRAIL_GRACE_SECONDS:
    HANDRAIL_GROUP_SECONDS:
    HANDRAIL_HSTS_SECONDS:
    HANDRAIL_LOG_ERROR_TEXT:
    HANDRAIL_LOG_FORMAT:
    HANDRAIL_LOG_LEVEL:
    HANDRAIL_MAIL_FROM:
    HANDRAIL_MAX_ATTACHMENT_BYTES:
    HANDRAIL_MAX_BODY_BYTES:
    HANDRAIL_MAX_EQUAL_CALLS:
    HANDRAIL_MAX_JSON_DEPTH:
    HANDRAIL_MAX_PENDING_PER_AGENT:
    HANDRAIL_MAX_REJECTIONS:
    HANDRAIL_MAX_REQUESTS_PER_KEY:
    HANDRAIL_METRICS_TOKEN:
    HANDRAIL_OIDC_CLIENT_ID:
    HANDRAIL_OIDC_CLIENT_SECRET:
    HANDRAIL_OIDC_GROUPS_CLAIM:
    HANDRAIL_OIDC_ISSUER:
    HANDRAIL_OIDC_NAME:
    HANDRAIL_OIDC_ONLY:
    HANDRAIL_OIDC_SCOPES:
    HANDRAIL_OIDC_TOKEN_DAYS:
    HANDRAIL_OIDC_VERIFIED_CLAIM:
    HANDRAIL_OLD_AUDIT_KEYS:
    HANDRAIL_OLD_ENCRYPTION_KEYS:
    HANDRAIL_PAGE_THREADS:
    HANDRAIL_PYTHON:
    HANDRAIL_REQUIRE_SECOND_FACTOR:
    HANDRAIL_RETENTION_DAYS:
    HANDRAIL_RECORD_DAYS:
    HANDRAIL_SECRET_KEY:
    HANDRAIL_SESSION_HOURS:
    HANDRAIL_SMTP_CONFIRM_SECONDS:
    HANDRAIL_SLACK_API_URL:
    HANDRAIL_SMTP_HOST:
    HANDRAIL_SMTP_OAUTH_CLIENT_ID:
    HANDRAIL_SMTP_OAUTH_CLIENT_SECRET:
    HANDRAIL_SMTP_OAUTH_REFRESH_TOKEN:
    HANDRAIL_SMTP_OAUTH_SCOPE:
    HANDRAIL_SMTP_OAUTH_TOKEN_URL:
    HANDRAIL_SMTP_PASSWORD:
    HANDRAIL_SMTP_PORT:
    HANDRAIL_SMTP_SECURITY:
    HANDRAIL_SMTP_USER:
    HANDRAIL_SURGE_HANDOFFS:
    HANDRAIL_UNRESUMED_SECONDS:
  volumes:
    - data:/data # The keys and the audit log's head, which all three share.
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }

services:
  web:
    <<: *handrail
    command: web --host 0.0.0.0
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://localhost:8000/healthz')"]
  worker:
    <<: *handrail
    command: worker
  beat:
    <<: *handrail
    command: beat

  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 1gb
    # A failed statement, and the detail of its error, can hold a payload.
    command: -c max_connections=300 -c log_min_error_statement=panic -c log_error_verbosity=terse
    environment:
      POSTGRES_USER: handrail
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, handrail]
      interval: 2s
      retries: 60
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, ""]

networks:
  default:
    ipam:
      config: [{ subnet: 172.30.88.0/24, gateway: 172.30.88.1 }]

volumes:
  data:
  postgres:
