"""Metrics, logs and the OpenAPI page."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.conftest import ADMIN_KEY
from tests.servers import wait_for


def samples(http):
    families = text_string_to_metric_families(http.get("/metrics").raise_for_status().text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_metrics_are_summed_over_workers_that_never_load_torch(configure, stock, serve):
    settings = configure(log_level="debug")
    stock(settings)
    service = serve(settings, "--workers", 2)

    def get(path):  # a connection each, so that both workers get some
        return httpx.get(service.url + path, headers={"X-Request-ID": "trace-7"}, trust_env=False, timeout=60)

    paths = [f"/users/{user}/recommendations" for user in ["u1"] * 30 + ["stranger"] * 10]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(get, [*paths, "/nowhere/1", "/nowhere/2", "/explain?user_id=u1&item_id=i7"]))
    service.http.post("/events", json=[{"user_id": "u1", "item_id": "i1", "event_id": "e"}] * 2).raise_for_status()

    found = samples(service.http)
    assert found["transrec_request_seconds_count", "GET /users/{user_id}/recommendations", "200"] == 40
    assert found["transrec_request_seconds_count", "unmatched", "404"] == 2
    assert (found["transrec_lists_total", "personal"], found["transrec_lists_total", "popular"]) == (30, 10)
    assert (found["transrec_events_total", "added"], found["transrec_events_total", "duplicate"]) == (1, 1)
    assert found["transrec_cache_lookups_total", "hit"] > 0
    assert found["transrec_jobs", "succeeded"] == 1
    assert 0 < found["transrec_model_age_seconds",] < 600

    parent = psutil.Process(service.process.pid)
    if psutil.LINUX:
        for process in (parent, *parent.children(recursive=True)):
            assert "libtorch" not in Path(f"/proc/{process.pid}/maps").read_text()

    service.process.kill()
    wait_for(lambda: not service.answers())  # the workers do not outlive it
    lines = [json.loads(line) for line in service.output.splitlines()]
    assert sum(line.get("request_id") == "trace-7" and line["event"] == "request" for line in lines) == 43
    assert ADMIN_KEY not in service.output
    assert "stranger" not in service.output


def test_the_docs_page_loads_nothing_from_another_host(client):
    del client.headers["Authorization"]
    page = client.get("/docs").text
    assert "://" not in page
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert assets
    assert all(client.get(asset).is_success for asset in assets)


def test_every_operation_is_described(client):
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            assert operation.get("description") and operation.get("tags"), (method, path)
            for status, reply in operation["responses"].items():
                described = status == "204" or all(kind["schema"] for kind in reply["content"].values())
                assert described, (method, path, status)


def test_a_caller_that_has_stopped_sending_still_gets_its_answer(settings, serve):
    port = serve(settings).port
    for _ in range(10):
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            connection.shutdown(socket.SHUT_WR)
            assert connection.makefile("rb").read().endswith(b'{"status":"alive"}')


def test_what_is_not_valid_http_gets_a_problem_too(settings, serve):
    with socket.create_connection(("127.0.0.1", serve(settings).port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nno colon\r\n\r\n")
        head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 400")
    assert b"content-type: application/problem+json" in head
    assert "not valid HTTP" in json.loads(body)["detail"]
