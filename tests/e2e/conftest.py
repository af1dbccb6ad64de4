import signal
from contextlib import ExitStack

import pytest

from fixtures import browser
from fixtures.gitea import seeded
from fixtures.postgres import running
from fixtures.project import scratch
from fixtures.proxy import recording
from fixtures.stage import staged

# pytest tears its fixtures down after an interrupt. So that no server outlives a run that is
# terminated, that counts as one too.
for ending in (signal.SIGTERM, signal.SIGHUP):
    signal.signal(ending, signal.default_int_handler)


@pytest.fixture(scope="session")
def gitea():
    with seeded() as gitea:
        yield gitea


@pytest.fixture(scope="session")
def shared_proxy(gitea):
    with recording(gitea.url) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def shared_stage(gitea, shared_proxy, tmp_path_factory):
    with staged(gitea, shared_proxy, tmp_path_factory.mktemp("gateway")) as stage:
        yield stage


@pytest.fixture(scope="session")
def chromium():
    with browser.launched() as chromium:
        yield chromium


@pytest.fixture(scope="session")
def postgres_server():
    with running() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty PostgreSQL database."""
    return postgres_server.new_database()


@pytest.fixture
def proxy(shared_proxy):
    """What Gitea has received from a gateway during this test."""
    shared_proxy.reset()
    return shared_proxy


@pytest.fixture
def stage(shared_stage, proxy):
    """The gateway that most tests share."""
    return shared_stage


@pytest.fixture
def own_stage(gitea, proxy, tmp_path):
    """Starts a gateway for this test alone, with any further tables and top-level keys."""
    with ExitStack() as exits:
        yield lambda more="", keys="": exits.enter_context(
            staged(gitea, proxy, tmp_path, more, keys)
        )


@pytest.fixture
def member(stage):
    return stage["member"]


@pytest.fixture
def project(gitea):
    with scratch(gitea) as project:
        yield project


@pytest.fixture
def page(chromium, request):
    with browser.window(chromium, getattr(request, "param", browser.WIDE)) as page:
        yield page
