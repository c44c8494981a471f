"""Redis, PostgreSQL and the model store fail under a running API."""

import resource
import shutil
import signal
import subprocess

import psutil
import pytest

from tests.faults.traffic import Traffic
from tests.servers import TRANSREC, Postgres, environment, wait_for
from transrec.core.jobs import JobRequest
from transrec_trainer.job import train_now


def test_redis_stopped_hung_flushed_or_back_with_old_data(configure, postgres_url, redis_server, stock, serve):
    settings = configure(database_url=postgres_url, redis_url=redis_server.url)
    store = stock(settings)
    with Traffic(serve(settings), serve(settings)) as traffic:
        wait_for(redis_server.client.dbsize)
        redis_server.client.flushall()
        traffic.flows()

        redis_server.client.save()
        redis_server.process.send_signal(signal.SIGSTOP)
        traffic.flows()
        redis_server.process.send_signal(signal.SIGCONT)
        traffic.flows()

        redis_server.kill()
        traffic.flows()
        redis_server.start()  # with what it saved
        traffic.flows()
    assert set(traffic.lists) == set(traffic.writes) == {200}
    traffic.check_stored_once(store)


def test_postgresql_stopped_then_back(configure, postgres_server, stock, serve):
    settings = configure(database_url=postgres_server.new_database())
    store, service = stock(settings), serve(settings)
    with Traffic(service) as traffic:
        postgres_server.stop()
        traffic.sees(traffic.writes, 503, 10)
        readiness = service.http.get("/readyz")
        assert readiness.status_code == 503
        assert "PostgreSQL" in readiness.json()["detail"]
        assert service.http.get("/healthz").status_code == 200
        assert "transrec_database_up 0.0" in service.http.get("/metrics").text

        postgres_server.start()
        wait_for(service.answers)
        traffic.flows()
    assert traffic.slowest_refusal < 5
    traffic.check_stored_once(store)
    for secret in (Postgres.PASSWORD, *vars(store.keys.pair(settings)).values()):
        assert secret not in service.output + readiness.text


def test_a_corrupt_or_missing_model_leaves_the_last_one_serving(settings, stock, serve):
    def corrupt(folder):
        largest = max(folder.iterdir(), key=lambda path: path.stat().st_size)
        largest.write_bytes(largest.read_bytes()[:-8] + b"damaged!")

    def error():
        return service.http.get("/readyz").raise_for_status().json()["model_error"] or ""

    store, service = stock(settings), serve(settings)
    with Traffic(service) as traffic:
        for damage in (corrupt, shutil.rmtree):
            model = train_now(store, JobRequest(algorithm="popular", standby=True))
            damage(settings.home / "models" / model.folder)
            store.models.promote(model.id)  # past the route, which would refuse it
            wait_for(lambda folder=model.folder: folder in error())
            traffic.flows()
        assert "transrec_model_broken 1.0" in service.http.get("/metrics").text
    assert set(traffic.models) == {"1"}
    assert set(traffic.lists) == set(traffic.writes) == {200}
    traffic.check_stored_once(store)

    service.stop()
    service.start()
    assert service.http.get("/users/u1/recommendations").json()["model"] == "1"


@pytest.fixture
def file_size_limit(monkeypatch):
    """Such a limit stands in for a full disk, and needs no privilege. Under it, Python would cache half a module."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.mark.usefixtures("file_size_limit")
def test_a_full_disk_fails_the_run_and_not_the_service(configure, postgres_url, stock, serve):
    settings = configure(database_url=postgres_url)
    store, service = stock(settings), serve(settings)
    with Traffic(service) as traffic:
        run = subprocess.run(
            ["sh", "-c", 'ulimit -f 1 && exec "$@"', "sh", *TRANSREC, "train", "--algorithm", "popular", "--force"],
            env=environment(settings),
            capture_output=True,
            text=True,
        )
        traffic.flows()
    assert run.returncode == 1
    assert "Could not write the model" in run.stderr
    assert "Could not write the model" in store.jobs.recent()[0].error
    assert len(list((settings.home / "models").iterdir())) == 1
    assert set(traffic.models) == {"1"}
    traffic.check_stored_once(store)


@pytest.mark.usefixtures("file_size_limit")
@pytest.mark.skipif(not psutil.LINUX, reason="sets a running process's limit")
def test_a_full_disk_under_sqlite_refuses_writes_until_there_is_room(settings, stock, serve):
    store, service = stock(settings), serve(settings)
    with Traffic(service) as traffic:
        room = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (0, room[1]))
        traffic.sees(traffic.writes, 503, 10)
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, room)
        traffic.flows()
    assert set(traffic.lists) == {200}
    traffic.check_stored_once(store)
