import threading

import pytest

from tests.client.conftest import connect, handrail, reviewer, shop  # noqa: F401
from tests.typescript import package
from tests.typescript.driver import Driver
from tests.typescript.flaky import Flaky


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    return package.copy(tmp_path_factory.mktemp("typescript"))


@pytest.fixture(scope="module")
def shared_driver(project):
    with Driver(project) as driver:
        yield driver


@pytest.fixture
def node(shared_driver):
    yield shared_driver
    shared_driver.stop_jobs()


@pytest.fixture
def flaky(web):
    with Flaky(web.url) as proxy, proxy.upstream:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()
