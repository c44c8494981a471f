import os
import subprocess
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient
from hypothesis import settings as hypothesis_settings

from tests.servers import TRANSREC, Postgres, Redis, Service, bearer, environment
from transrec.core.settings import Settings
from transrec.synthetic import generate_shop

ADMIN_KEY = "admin-key-for-tests"

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
hypothesis_settings.load_profile("seeded")

# A developer's own database must never be the one under test.
for variable in [name for name in os.environ if name.startswith("TRANSREC_")]:
    del os.environ[variable]


@pytest.fixture(scope="session")
def shop():
    """Synthetic: 300 users, 200 items and 8,000 events."""
    return generate_shop()


@pytest.fixture(scope="session")
def shared_postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def shared_redis():
    with Redis() as server:
        yield server


@pytest.fixture
def postgres_server():
    """One of this test's own, which it may stop."""
    with Postgres() as server:
        yield server


@pytest.fixture
def redis_server():
    """One of this test's own, which it may stop."""
    with Redis() as server:
        yield server


@pytest.fixture
def postgres_url(shared_postgres):
    return shared_postgres.new_database()


@pytest.fixture
def redis_url(shared_redis):
    shared_redis.client.flushall()
    return shared_redis.url


@pytest.fixture
def configure(tmp_path):
    """Makes Settings on this test's home, with any changes: `configure(redis_url=redis_url)`."""
    return lambda **changes: Settings(**{"home": tmp_path / "home", "admin_key": ADMIN_KEY} | changes)


@pytest.fixture
def settings(configure):
    return configure()


@pytest.fixture(params=["sqlite", "postgresql"])
def any_settings(request, configure):
    return configure(database_url=request.getfixturevalue("postgres_url") if request.param == "postgresql" else None)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def open_store(cleanup):
    from transrec.store.store import Store

    return lambda settings: cleanup.enter_context(Store.open(settings))


@pytest.fixture
def store(open_store, settings):
    return open_store(settings)


@pytest.fixture
def any_store(open_store, any_settings):
    return open_store(any_settings)


@pytest.fixture
def stock(open_store, shop, tmp_path):
    """Opens the store that the settings name, imports the shop, and makes model 1 live."""
    from transrec.core.jobs import JobRequest
    from transrec.store.files.importer import import_files
    from transrec_trainer.job import train_now

    def fill(settings, algorithm="rp3beta"):
        store = open_store(settings)
        import_files(store, **shop.write(tmp_path / "shop"))
        train_now(store, JobRequest(algorithm=algorithm, force=True), "cpu")
        return store

    return fill


@pytest.fixture
def connect(cleanup):
    """Starts the app in this process, and returns a client that sends the admin key."""
    from transrec.api.app import create_app

    return lambda settings: cleanup.enter_context(
        TestClient(create_app(settings), base_url="http://127.0.0.1", headers=bearer(settings.admin_key))
    )


@pytest.fixture
def client(connect, settings):
    return connect(settings)


@pytest.fixture
def serve(cleanup):
    """Starts a real server, and returns its Service once it is ready."""
    return lambda settings, *arguments, **options: cleanup.enter_context(Service(settings, *arguments, **options))


@pytest.fixture
def transrec(settings):
    """Runs a command as a process. It must succeed, unless `check=False`."""

    def run(*arguments, settings=settings, check=True):
        command = [*TRANSREC, *map(str, arguments)]
        done = subprocess.run(command, env=environment(settings), capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done

    return run
