"""Requests a second and latency, beside the service that a user would write instead. One worker each.

    python -m benchmarks.serving SPLIT --baseline baseline_service.py --python PEERS/bin/python [--home FOLDER]

The baseline is a module whose `app` reads the log named by EVENTS, and answers /readyz,
/users/{id}/recommendations and the same under /tuned. The split needs more users than one row makes requests.
Filters run on synthetic attributes. With --home the model is trained once, and kept for the next run.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.load import Call, Load, put_load
from tests.servers import TRANSREC, Postgres, Redis, Server, Service, environment
from transrec.core.settings import Settings
from transrec.store.store import Store
from transrec.store.transfer import copy_store

REGULARS = 1_000
"""The users who are asked for again and again."""
MOST_A_SECOND = 10_000


class Baseline(Server):
    def __init__(self, python: str, module: Path, events: Path) -> None:
        super().__init__()
        self.command = [python, "-m", "uvicorn", f"{module.stem}:app", "--app-dir", module.parent]
        self.command += ["--no-access-log", "--port", self.port]
        self.options = {"env": os.environ | {"EVENTS": str(events), "OPENBLAS_NUM_THREADS": "1"}}

    def answers(self) -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.port}/readyz", trust_env=False).is_success
        return False


def prepare(settings: Settings, events: Path, items: Sequence[str], training: Sequence[str]) -> None:
    random = np.random.default_rng(0)
    attributes = {
        "price": random.integers(1, 100, len(items)),
        "in_stock": random.random(len(items)) < 0.9,
        "shelf": [f"s{shelf}" for shelf in random.integers(1000, size=len(items))],
    }
    settings.home.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"item_id": items} | attributes), catalogue := settings.home / "items.parquet")
    for command in (["import", events], ["train", *training], ["import", "--items", catalogue]):
        subprocess.run([*TRANSREC, *command], env=environment(settings), check=True, stdout=sys.stderr)


def measure(server: Server, calls: list[Call], seconds: int, connections: int = 16, once: bool = True) -> Load:
    warm = put_load(server, calls[::-1], 1, connections)
    load = put_load(server, calls, seconds, connections)
    if load.failed:
        sys.exit(f"{load.failed} requests failed:\n{server.output[-2000:]}")
    if once and warm.requests + load.requests > len(calls):
        sys.exit("Some users were asked for twice. Use fewer --seconds, or a split with more users.")
    return load


def measure_in_turns(work: Sequence[tuple[Server, list[Call]]], seconds: int) -> list[Load]:
    """A second each, in turn, as a machine's speed drifts. Each gives its median round, and asks for no user twice."""
    rounds: list[list[Load]] = [[] for _ in work]
    for _ in range(1 + 2 * seconds):
        for loads, (server, calls) in zip(rounds, work, strict=True):
            asked = sum(load.requests + 100 for load in loads)
            loads.append(put_load(server, calls[asked : asked + MOST_A_SECOND], 1))
            if loads[-1].failed or loads[-1].requests > len(calls[asked : asked + MOST_A_SECOND]):
                sys.exit(f"Requests failed, or the split has too few users:\n{server.output[-2000:]}")
    return [sorted(loads[1:], key=lambda load: load.rate)[seconds] for loads in rounds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("split", type=Path)
    parser.add_argument("--baseline", type=Path, required=True)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that can run the baseline")
    parser.add_argument("--home", type=Path)
    parser.add_argument("--seconds", type=int, default=6)
    parser.add_argument("--training", default="", help="options for `transrec train`, in quotes")
    arguments = parser.parse_args()
    events, seconds = arguments.split.resolve() / "train.parquet", arguments.seconds

    log, random = pq.read_table(events), np.random.default_rng(0)
    baskets = log.group_by("user_id", use_threads=False).aggregate([("item_id", "list")])
    baskets = baskets.take(random.permutation(len(baskets)))
    users = [quote(user, safe="") for user in baskets["user_id"].to_pylist()]
    histories, items = baskets["item_id_list"].to_pylist(), log["item_id"].unique().to_pylist()
    drawn = [quote(items[place], safe="") for place in random.integers(len(items), size=len(users))]
    pairs = list(zip(users, drawn, strict=True))
    lists: list[Call] = [f"/users/{user}/recommendations" for user in users]
    other_work: dict[str, list[Call]] = {
        "/explain": [f"/explain?user_id={user}&item_id={item}" for user, item in pairs],
        "Sessions": [("/recommendations", {"history": history[-50:]}) for history in histories],
        "Similar items, alike": [f"/items/{item}/similar?user_id={user}" for user, item in pairs],
        "Similar items, together": [f"/items/{item}/similar?kind=together&user_id={user}" for user, item in pairs],
        "A filter that keeps 45%": [f"{path}?filter={quote('in_stock and price < 50')}" for path in lists],
        "A filter that keeps 5%": [f"{path}?filter={quote('price <= 5')}" for path in lists],
        "A filter that keeps 0.1%": [f"{path}?filter=shelf==%22s7%22" for path in lists],
    }

    print("| Work | Requests a second | Median ms | p99 ms | Server CPU µs | Ratio |")
    print("| --- | --- | --- | --- | --- | --- |")

    def row(work: str, load: Load, ratio: Callable[[Load], str] = lambda _: "") -> Load:
        figures = f"{load.rate:,.0f} | {load.median_ms:.2f} | {load.p99_ms:.1f} | {load.cpu_us:.0f}"
        print(f"| {work} | {figures} | {ratio(load)} |", flush=True)
        return load

    def against_baselines(load: Load) -> str:
        return f"{load.rate / usual.rate:.2f}x usual, {load.rate / tuned.rate:.2f}x tuned"

    def ours(settings: Settings, calls: list[Call], **how: int) -> Load:
        with Service(settings) as service:  # a new process for each row, so that it starts with nothing cached
            return measure(service, calls, seconds, **how)

    with TemporaryDirectory() as scratch:
        embedded = Settings(home=arguments.home or Path(scratch, "home"))
        if not (embedded.home / "models").exists():
            prepare(embedded, events, items, arguments.training.split())
        with Baseline(arguments.python, arguments.baseline.resolve(), events) as baseline, Service(embedded) as service:
            work = [(baseline, lists), (baseline, [f"/tuned{path}" for path in lists]), (service, lists)]
            usual, tuned, plain = measure_in_turns(work, seconds)
            row("Baseline, as usually written", usual)
            row("Baseline, tuned", tuned)
            single = row("Baseline, as usually written, one at a time", measure(baseline, lists, seconds, 1))
        row("Users asked once, SQLite", plain, against_baselines)
        row("Users asked again, SQLite", ours(embedded, lists[:REGULARS], once=False), against_baselines)
        alone = ours(embedded, lists, connections=1)
        row("One at a time, SQLite", alone, lambda load: f"median {load.median_ms / single.median_ms:.2f}x usual")
        for work, calls in other_work.items():
            row(work, ours(embedded, calls), lambda load: f"costs {plain.rate / load.rate:.2f}x a plain list")

        with Postgres(durable=True) as postgres, Redis() as redis:
            shared = Settings(home=embedded.home, database_url=postgres.new_database(), redis_url=redis.url)
            with Store.open(embedded) as source, Store.open(shared) as target:
                copy_store(source.database, target.database)
                with target.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                    connection.exec_driver_sql("VACUUM ANALYZE")  # or autovacuum does it during the first row
            row("Users asked once, PostgreSQL and Redis", ours(shared, lists), against_baselines)
            row(
                "Users asked again, PostgreSQL and Redis", ours(shared, lists[:REGULARS], once=False), against_baselines
            )

        began = time.perf_counter()
        export = [*TRANSREC, "export", "recommendations", Path(scratch, "lists.parquet")]
        subprocess.run(export, env=environment(embedded), check=True, stdout=sys.stderr)
        exported = len(users) / (time.perf_counter() - began)
        with Service(embedded) as service:
            began = time.perf_counter()
            for path in lists[:REGULARS]:
                service.http.get(str(path)).raise_for_status().json()
            asked = REGULARS / (time.perf_counter() - began)
        print(f"| Every user's list, asked for in turn with httpx | {asked:,.0f} | | | | |")
        print(
            f"| Every user's list, exported, start-up included | {exported:,.0f} | | | | {exported / asked:.1f}x that |"
        )


if __name__ == "__main__":
    main()
