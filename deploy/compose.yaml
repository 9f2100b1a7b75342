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
    HANDRAIL_TRUSTED_PROXIES: 172.30.88.1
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
