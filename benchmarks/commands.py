"""Times every command and route, start-up included, on a small and a large synthetic store.

    python -m benchmarks.commands [--sizes 10000 1000000] [--algorithm A] [--set KEY=VALUE]

A command is one whole process. A route is the median of several requests, one at a time, from httpx.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.servers import TRANSREC, Service, environment
from transrec.core.settings import Settings
from transrec.synthetic import generate_shop

REPEATS = 15
ARMS = [{"name": "a"}, {"name": "b", "control": True}]


def requests(n: int) -> list[tuple[str, str, str, Any]]:
    """Round n, each on users and items of its own: the route, a variant's name, the path and the body."""
    user, item, new = f"u{n}", f"i{n}", f"new{n}"
    group, attributes = [f"u{n + step}" for step in (20, 40, 60)], {"attributes": {"category": "Coffee"}}
    batch = [{"user_id": f"{new}-{row % 50}", "item_id": f"i{row // 50}"} for row in range(1000)]
    shown = {"user_id": user, "item_ids": [item]}
    return [
        ("GET /users/{user_id}/recommendations", "", f"/users/{user}/recommendations", None),
        ("GET /users/{user_id}/recommendations", "asked again", f"/users/{user}/recommendations", None),
        ("GET /users/{user_id}/recommendations", "unknown user", f"/users/{new}/recommendations", None),
        ("GET /users/{user_id}/recommendations", "n=1000", f"/users/{user}/recommendations?n=1000", None),
        ("GET /users/{user_id}/recommendations", "filter", f"/users/{user}/recommendations?filter=on_sale", None),
        ("GET /users/{user_id}/recommendations", "diversity", f"/users/{user}/recommendations?diversity=0.5", None),
        ("POST /recommendations", "session", "/recommendations", {"history": [item, "i50"]}),
        ("POST /recommendations", "group", "/recommendations", {"group": group}),
        ("GET /items/{item_id}/similar", "alike", f"/items/{item}/similar", None),
        ("GET /items/{item_id}/similar", "together", f"/items/{item}/similar?kind=together", None),
        ("POST /assortments", "", "/assortments", {"n": 5, "group": group}),
        ("GET /explain", "", f"/explain?user_id={user}&item_id={item}", None),
        ("GET /users/{user_id}/ratings/{item_id}", "", f"/users/{user}/ratings/{item}", None),
        ("POST /events", "", "/events", {"user_id": new, "item_id": item}),
        ("POST /events", "1,000", "/events", batch),
        ("GET /users/{user_id}/events", "", f"/users/{user}/events", None),
        ("POST /users/{user_id}/merge", "", f"/users/{new}/merge", {"from": f"{new}-1"}),
        *(
            row
            for kind in ("item", "user")
            for row in [
                (f"POST /{kind}s", "", f"/{kind}s", [{f"{kind}_id": new} | attributes]),
                (f"PATCH /{kind}s", "", f"/{kind}s", [{f"{kind}_id": new} | attributes]),
                (f"PUT /{kind}s/{{{kind}_id}}", "", f"/{kind}s/{new}", attributes),
                (f"PATCH /{kind}s/{{{kind}_id}}", "", f"/{kind}s/{new}", attributes),
                (f"GET /{kind}s/{{{kind}_id}}", "", f"/{kind}s/{new}", None),
                (f"DELETE /{kind}s/{{{kind}_id}}", "", f"/{kind}s/{new}", None),
            ]
        ),
        ("GET /dashboard/items", "", f"/dashboard/items?id={item}", None),
        ("POST /jobs", "", "/jobs", {}),
        ("GET /jobs/{job_id}", "", "/jobs/1", None),
        ("POST /jobs/{job_id}/cancel", "", f"/jobs/{n + 3}/cancel", None),
        ("GET /models/{model_id}", "", "/models/2", None),
        ("GET /models/{model_id}/attention", "", "/models/2/attention?by=time", None),
        ("GET /models/{model_id}/relations", "", "/models/2/relations", None),
        ("GET /models/{model_id}/slots", "", "/models/2/slots", None),
        ("POST /models/rollback", "", "/models/rollback", None),
        ("POST /models/{model_id}/promote", "", "/models/2/promote", None),
        ("POST /experiments", "", "/experiments", {"name": new, "arms": ARMS}),
        ("GET /experiments/{name}", "", f"/experiments/{new}", None),
        ("POST /experiments/{name}/lists", "", f"/experiments/{new}/lists", shown),
        ("GET /experiments/{name}/report", "", f"/experiments/{new}/report", None),
        ("POST /experiments/{name}/stop", "", f"/experiments/{new}/stop", None),
        ("DELETE /experiments/{name}", "", f"/experiments/{new}", None),
    ]


def time_routes(service: Service) -> Iterator[tuple[str, str]]:
    paths = service.http.get("/openapi.json").json()["paths"]
    routes = [f"{method.upper()} {path}" for path in paths for method in paths[path]]
    unlisted = [route for route in routes if route not in {row[0] for row in requests(0)}]
    plain = [(route, "", route.split()[1], None) for route in unlisted if route.startswith("GET") and "{" not in route]
    seconds: dict[str, list[float]] = {}
    for n in range(REPEATS):
        for route, variant, path, body in requests(n) + plain:
            reply = service.http.request(route.split()[0], path, json=body)
            times = seconds.setdefault(f"`{route}` {variant}".strip(), [])
            if reply.is_success:
                times.append(reply.elapsed.total_seconds())
    for name, times in seconds.items():
        yield name, f"{1000 * statistics.median(times):.1f} ms" if times else "refused"
    for route in set(unlisted) - {row[0] for row in plain}:
        yield f"`{route}`", "not timed"


def measure(events: int, training: list[str], folder: Path) -> Iterator[tuple[str, str]]:
    settings = Settings(home=folder / "home", admin_key="benchmark", auto_train=False)
    generate_shop(users=max(100, events // 40), items=max(100, events // 100), events=events).write(folder)
    for line in [
        "--help",
        "migrate",
        "keys",
        "import events.parquet --items items.parquet --users users.parquet --dry-run",
        "import events.parquet --items items.parquet --users users.parquet",
        "import events.parquet",
        "train --algorithm popular",
        " ".join(["train --force", *training]),
        "models",
        "models rollback",
        "models promote 2",
        "evaluate --algorithm popular",
        "analyse",
        "export events events.csv",
        "export items items.csv",
        "export users users.csv",
        "export recommendations lists.parquet",
    ]:
        start = time.perf_counter()
        done = subprocess.run([*TRANSREC, *line.split()], env=environment(settings), cwd=folder, capture_output=True)
        if done.returncode:
            print(line, done.stderr.decode(), file=sys.stderr)
        yield f"`transrec {line}`", "failed" if done.returncode else f"{time.perf_counter() - start:.2f} s"
    for command in ("up", "serve"):
        start = time.perf_counter()
        with Service(settings, command=command) as service:
            yield f"`transrec {command}`, until ready", f"{time.perf_counter() - start:.2f} s"
            if command == "serve":
                yield from time_routes(service)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000], help="events in each store")
    parser.add_argument("--algorithm", default="hybrid")
    parser.add_argument("--set", action="append", default=[], dest="settings")
    options = parser.parse_args()
    training = [f"--algorithm {options.algorithm}", *(f"--set {setting}" for setting in options.settings)]
    columns = []
    for events in options.sizes:
        with TemporaryDirectory() as folder:
            columns.append(dict(measure(events, training, Path(folder))))
    print("| Command or route |", " | ".join(f"{events:,} events" for events in options.sizes), "|")
    print("| --- |" + " ---: |" * len(columns))
    for name in columns[0]:
        print(f"| {name} |", " | ".join(column[name] for column in columns), "|")


if __name__ == "__main__":
    main()
