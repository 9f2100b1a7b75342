"""The set-up of docs/run/deployment.md: nginx and TLS, outside servers, and separate commands."""

import grp
import os
import pwd
import re
import secrets
import shutil
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import httpx2
import pytest
from django.db import connection
from playwright.sync_api import expect

from handoffs.api.http import LONGEST_WAIT
from roles_app.site.processes import children, programs
from tests import cast
from tests.harness import CHECKOUT, eventually, free_port
from tests.operations.installation import Installation, open_refund
from tests.operations.outside import OLDEST_POSTGRES, outside_servers

NGINX_CONF = CHECKOUT / "deploy" / "nginx.conf"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_nginx(folder, group, port, upstream, *, speed=1):
    """Runs the shipped configuration on other ports and paths, with timeouts divided by `speed`."""
    openssl = programs.find("postgresql", OLDEST_POSTGRES) / "openssl"
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost"
    argv = [openssl, *request.split(), "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run(argv, cwd=folder, check=True, capture_output=True)
    site = NGINX_CONF.read_text().replace("listen 443", f"listen 127.0.0.1:{port}")
    site = site.replace("127.0.0.1:8000", upstream)
    site = re.sub("/etc/ssl/handrail|/var/log/nginx", str(folder), site)
    site = re.sub(r"_timeout (\d+)s;", lambda m: f"_timeout {int(m[1]) * 1000 // speed}ms;", site)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    # Some builds default to a group that Debian does not have.
    user = f"user {pwd.getpwuid(os.geteuid()).pw_name} {grp.getgrgid(os.getegid()).gr_name};"
    main = f"{user} daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {paths} {site} }}")
    nginx = shutil.which("nginx") or programs.find("nginx", "1") / "nginx"
    argv = [str(nginx), "-e", "stderr", "-p", str(folder), "-c", f"{folder}/nginx.conf"]
    group.start(children.Child("nginx", argv))
    eventually(lambda: listens(port))
    return ssl.create_default_context(cafile=folder / "cert.pem")


@pytest.fixture(scope="module")
def site():
    """Each of three data folders stands for a machine."""
    with ExitStack() as stack:
        outside = stack.enter_context(Installation.make()).scratch
        servers = stack.enter_context(outside_servers(outside))
        port = free_port()
        env = {
            "HANDRAIL_BASE_URL": f"https://localhost:{port}",
            "HANDRAIL_DATABASE_URL": servers.database_url,
            "HANDRAIL_REDIS_URL": f"{servers.rediss_url}?ssl_ca_certs={servers.certificate}",
            "HANDRAIL_SECRET_KEY": secrets.token_urlsafe(48),
            "HANDRAIL_AUDIT_KEY": secrets.token_urlsafe(48),
            "HANDRAIL_ENCRYPTION_KEY": secrets.token_urlsafe(48),
        }
        web, worker, beat = (stack.enter_context(Installation.make(env)) for _ in range(3))
        inner = free_port()
        server = web.start("web", "--port", inner, "--workers", 1, HANDRAIL_ACCESS_LOG="on")
        worker.start("worker")
        beat.start("beat")
        group = stack.enter_context(closing(children.ProcessGroup()))
        trust = start_nginx(outside, group, port, f"127.0.0.1:{inner}")

        def client(key=None):
            api = cast.Api(key, server)
            options = {"base_url": api.http.base_url, "headers": api.http.headers}
            api.http = stack.enter_context(
                httpx2.Client(**options, verify=trust, timeout=120, trust_env=False)
            )
            return api

        agent, clerk = map(client, web.enrol())
        pages = client().http
        pages.base_url = server.url
        eventually(lambda: pages.get("/readyz").status_code == 200, timeout=120)
        yield SimpleNamespace(
            servers=servers,
            web=web,
            worker=worker,
            inner=f"http://127.0.0.1:{inner}",
            url=server.url,
            agent=agent,
            clerk=clerk,
            pages=pages,
        )


def test_a_decision_wakes_an_agent_that_waits_through_the_proxy(site):
    path = open_refund(site.agent)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(site.agent.post, f"{path}/resume", wait=60)
        time.sleep(0.5)
        assert not waiting.done()
        site.clerk.post(f"{path}/decision", {"outcome": "approve"})
        handoff = waiting.result(30).data
    assert handoff["resume"]["branch"] == "issue-refund"
    assert handoff["url"].startswith(site.url)


def test_a_person_sets_a_password_over_tls_and_gets_secure_cookies(site):
    form = site.pages.get(site.web.invitation.split()[-1], follow_redirects=True)
    assert "max-age=" in form.headers["Strict-Transport-Security"]
    password = secrets.token_urlsafe()
    fields = dict.fromkeys(re.findall(r'type="password" name="(\w+)"', form.text), password)
    fields["csrfmiddlewaretoken"] = re.search(r'csrfmiddlewaretoken" value="(\w+)', form.text)[1]
    answer = site.pages.post(form.url, data=fields, headers={"Origin": site.url})
    assert answer.status_code == 302
    assert {cookie.secure for cookie in site.pages.cookies.jar} == {True}


def test_a_draft_outlives_its_tab_and_a_sign_in_behind_the_proxy(site, make_page):
    email, password = "drafter@example.org", secrets.token_urlsafe()
    invitation = site.web.run("user", "add", email, "--team", "finance").stdout.split()[-1]
    path = open_refund(site.agent) + "/"
    first = make_page(base_url=site.url, ignore_https_errors=True)
    first.goto(invitation)
    for label in ("New password", "Type it again"):
        first.get_by_label(label).fill(password)
    first.get_by_role("button", name="Set password").click()
    expect(first.get_by_role("heading", name="Queue")).to_be_visible()
    first.goto(path)
    first.get_by_role("textbox", name="Refund (USD)").fill("399")
    eventually(lambda: first.evaluate("localStorage.length"))
    page = first.context.new_page()
    first.close()
    page.context.clear_cookies()

    page.goto(path)
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("textbox", name="Refund (USD)")).to_have_value("399")
    page.get_by_role("button", name="Approve refund").click()
    expect(page.get_by_text("You chose “Approve refund” for Refund 399")).to_be_visible()


def test_plain_http_is_sent_to_tls_but_health_checks_are_answered(site):
    with httpx2.Client(base_url=site.inner, trust_env=False, timeout=60) as plain:
        assert plain.get("/").headers["Location"] == f"{site.url}/"
        assert plain.get("/healthz").status_code == 200


def test_the_proxy_passes_the_largest_attachment_and_handrail_refuses_a_larger(site, settings):
    for extra, status in ((0, 201), (1, 413)):
        file = ("scan.bin", bytes(settings.MAX_ATTACHMENT_BYTES + extra))
        answer = site.agent.post("/attachments", files={"file": file})
        assert answer.status_code == status
    assert answer.data["code"] == "too_large"


def test_doctor_deploy_is_clean(site):
    lines = site.web.run("doctor", "--deploy").stdout.splitlines()
    assert {line.split()[0] for line in lines} <= {"ok", "note"}
    assert any(f"Version {OLDEST_POSTGRES}." in line for line in lines)
    assert any("Django's deployment checks pass" in line for line in lines)


def test_one_machine_verifies_what_another_wrote_and_restores_it_to_another_database(
    site, installation
):
    assert "intact" in site.worker.run("audit", "verify").stdout
    backup = installation.scratch / "backup.zip"
    site.worker.run("backup", backup)
    spare = site.web.env["HANDRAIL_DATABASE_URL"].replace("/live", "/spare")
    installation.run("restore", backup, HANDRAIL_DATABASE_URL=spare)
    assert "intact" in installation.run("audit", "verify", HANDRAIL_DATABASE_URL=spare).stdout
    assert not (installation.folder / "postgres").exists()


def test_a_backup_of_the_private_postgres_restores_to_the_oldest(site, installation):
    installation.run("user", "add", "moved@example.org")
    installation.run("backup", backup := installation.scratch / "backup.zip")
    with Installation.make(
        {"HANDRAIL_DATABASE_URL": site.servers.database_url.replace("/live", "/moved")}
    ) as moved:
        moved.run("restore", backup)
        assert "moved@example.org" in moved.run("user", "list").stdout


def test_a_connection_starts_with_nothing_that_pgbouncer_refuses(db):
    with connection.cursor() as cursor:
        cursor.execute("SELECT lower(name) FROM pg_settings WHERE source = 'client'")
        assert {name for (name,) in cursor} <= {"client_encoding", "application_name", "timezone"}
    assert not connection.connection.info.options


def test_compose_passes_on_every_setting():
    page = (CHECKOUT / "docs/reference/settings.md").read_text()
    cells = " ".join(re.findall(r"^\| (`HANDRAIL_[^|]*)", page, re.MULTILINE))
    passed = re.findall(r"(HANDRAIL_\w+):", (CHECKOUT / "deploy/compose.yaml").read_text())
    left_out = set(re.findall(r"HANDRAIL_\w+", cells)) - set(passed)
    assert left_out == {
        "HANDRAIL_DATA_DIR",
        "HANDRAIL_CACHE_DIR",
        "HANDRAIL_DEMO",
        "HANDRAIL_TOKEN",
    }


def test_a_database_that_the_role_does_not_own_gets_one_line(site):
    other = site.web.env["HANDRAIL_DATABASE_URL"].replace("/live", "/handrail")
    assert "that its role owns" in site.web.refusal("migrate", HANDRAIL_DATABASE_URL=other)


def redis_line(site, url, **env):
    result = site.web.run("doctor", check=False, HANDRAIL_REDIS_URL=url, **env)
    assert "hunter" not in result.stdout + result.stderr
    return next(line for line in result.stdout.splitlines() if "Redis:" in line)


def test_redis_needs_its_password_and_over_tls_a_trusted_certificate(site):
    plain, tls = site.servers.redis_url, site.servers.rediss_url
    assert redis_line(site, plain).startswith("ok")
    assert "password" in redis_line(site, plain.replace("hunter2", "hunter3"))
    assert "certificate verify failed" in redis_line(site, tls)
    trust = {"SSL_CERT_FILE": str(site.servers.certificate)}
    assert redis_line(site, tls, **trust).startswith("ok")
    assert "mismatch" in redis_line(site, tls.replace("127.0.0.1", "localhost"), **trust)


def test_a_wrong_password_for_postgres_gets_one_line_that_does_not_hold_it(site):
    url = site.servers.database_url.replace("hunter2", "hunter3")
    line = site.web.refusal("migrate", HANDRAIL_DATABASE_URL=url)
    assert "password authentication failed" in line
    assert "hunter" not in line


def test_the_longest_wait_outlasts_the_proxy(site, tmp_path):
    """On a proxy whose timeouts are shortened, and with a wait shortened as much."""
    speed, port, path = 15, free_port(), open_refund(site.agent)
    with closing(children.ProcessGroup()) as group:
        trust = start_nginx(tmp_path, group, port, site.inner.removeprefix("http://"), speed=speed)
        options = {"headers": site.agent.http.headers, "trust_env": False, "timeout": 120}
        with httpx2.Client(base_url=f"https://localhost:{port}", verify=trust, **options) as proxy:

            def wait(seconds):
                return proxy.post(f"/api/v1{path}/resume", params={"wait": seconds})

            with ThreadPoolExecutor() as threads:
                longest, too_long = threads.map(wait, [LONGEST_WAIT / speed, LONGEST_WAIT / 2])
    assert longest.status_code == 202
    assert longest.elapsed.total_seconds() > (LONGEST_WAIT - 1) / speed
    assert too_long.status_code == 504  # So it is the configured timeout that lets a wait through.
