"""Our own processes are killed, stopped, or run side by side."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.faults.traffic import REFUSED, Traffic
from tests.servers import Service, environment, wait_for
from tests.sites import train
from transrec.synthetic import generate_shop


def test_an_api_killed_during_writes_loses_nothing_acknowledged(any_settings, stock, serve):
    store, service = stock(any_settings), serve(any_settings)
    with Traffic(service) as traffic:
        service.kill()
        traffic.sees(traffic.writes, REFUSED, 1)
    service.start()
    traffic.check_stored_once(store)


@pytest.mark.parametrize(
    ("workers", "interrupt"),
    [
        (1, lambda pid: os.kill(pid, signal.SIGTERM)),
        (2, lambda pid: os.killpg(pid, signal.SIGINT)),
        (2, lambda pid: os.killpg(pid, signal.SIGTERM)),
    ],
    ids=["SIGTERM", "Ctrl-C", "SIGTERM to all"],
)
def test_a_stop_finishes_requests_and_leaves_no_process(settings, stock, serve, workers, interrupt):
    store, service = stock(settings), serve(settings, "--workers", workers, command="up")
    body = json.dumps({"user_id": "slow", "item_id": "i1"}).encode()
    head = f"POST /events HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
    with Traffic(service) as traffic, socket.create_connection(("127.0.0.1", service.port), 60) as slow:
        job = service.http.post("/jobs", json={"algorithm": "transrec", "settings": {"epochs": 1000}}).json()
        wait_for(lambda: store.jobs.get(job["id"]).status == "running")
        slow.sendall(head.encode())
        assert slow.recv(1000).startswith(b"HTTP/1.1 100")
        traffic.flows()
        family = psutil.Process(service.process.pid).children(recursive=True)

        interrupt(service.process.pid)
        traffic.sees(traffic.lists, REFUSED, 1)
        slow.sendall(body)
        assert slow.recv(1000).startswith(b"HTTP/1.1 200")
        assert service.process.wait(60) == 0
    assert family
    wait_for(lambda: not any(map(alive, family)), 10)
    assert "Traceback" not in service.output
    assert store.jobs.get(job["id"]).status == "queued"
    assert "slow" in store.histories.read(["slow"])
    traffic.check_stored_once(store, resend=False)


def test_workers_share_their_memory_and_one_that_dies_returns_with_the_live_model(settings, stock, serve):
    store, service = stock(settings), serve(settings, "--workers", 2)
    parent = psutil.Process(service.process.pid)

    def workers():
        return {worker for child in parent.children() for worker in child.children()}

    wait_for(lambda: len(workers()) == 2)
    first = workers()
    for memory in (worker.memory_full_info() for worker in first):
        assert memory.uss < memory.rss / 2
    if sys.platform == "linux":
        wait_for(lambda: all(any(one.status == "LISTEN" for one in worker.net_connections()) for worker in first))
        with ExitStack() as opened:
            for _ in range(64):
                opened.enter_context(socket.create_connection(("127.0.0.1", service.port)))
            wait_for(lambda: min(len(worker.net_connections()) for worker in first) > 10, 10)
    newer = train(store, "popular")
    for worker in first:
        worker.kill()
    wait_for(lambda: len(workers() - first) == 2 and service.answers())
    assert service.http.get("/users/u1/recommendations").json()["model"] == str(newer.id)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_two_replicas_migrate_at_once(any_settings, cleanup):
    replicas = [Service(any_settings) for _ in range(2)]
    for replica in replicas:
        replica.launch()
        cleanup.callback(replica.close)
    for replica in replicas:
        replica.wait_until_ready()
    replicas[0].http.post("/events", json={"user_id": "u", "item_id": "i"}).raise_for_status()
    assert "i" in replicas[1].http.get("/users/u/events").text


STALLED_IMPORT = """
import pathlib, sys, time
from transrec.core.settings import Settings
from transrec.store.files.importer import import_files
from transrec.store.store import Store

def stall(step, *_):
    if step == "Storing events":
        print("stored, and not committed", flush=True)
        time.sleep(600)

import_files(Store.open(Settings()), pathlib.Path(sys.argv[1]), progress=stall)
"""


def test_import_and_training_beside_live_traffic_on_sqlite(settings, stock, serve, transrec, tmp_path):
    size = 150_000
    log = generate_shop(users=2000, events=size, seed=1).write(tmp_path)["events"]
    store, service = stock(settings), serve(settings)
    before = store.events.count()
    with Traffic(service) as traffic:
        variables = environment(settings) | {"TMPDIR": str(tmp_path)}
        command = [sys.executable, "-c", STALLED_IMPORT, log]
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as importing:
            try:
                assert importing.stdout.readline()
                assert service.http.get("/users/u1/recommendations").status_code == 200
            finally:
                importing.kill()
        assert importing.returncode == -signal.SIGKILL
        traffic.flows()
        assert store.events.count() <= before + len(traffic.sent)

        transrec("import", log)
        transrec("train", "--algorithm", "popular", "--force")
        traffic.sees(traffic.models, "2", 5)
    assert set(traffic.lists) == {200}
    traffic.check_stored_once(store)
    assert store.events.count() == before + size + len(traffic.sent)
