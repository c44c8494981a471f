"""How fast events get into and out of each database, on a synthetic shop. Posting needs wrk.

python -m benchmarks.ingest [--events N] [--seconds S] [--databases sqlite postgresql] [--formats csv parquet]
"""

import argparse
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from tests.servers import TRANSREC, Postgres, Service, environment
from transrec.core.settings import Settings
from transrec.store.files.writing import write_table
from transrec.store.store import Store
from transrec.synthetic import generate_shop

EVENTS_A_USER, EVENTS_AN_ITEM = 40, 100
LONG_HISTORY = 100_000
Row = tuple[str, str, str]

POSTS = """
wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
function request()
  local events, user = {}, 0
  for i = 1, %(size)d do
    if (i - 1) %% %(visit)d == 0 then user = math.random(0, %(users)d - 1) end
    events[i] = string.format('{"user_id":"u%%d","item_id":"i%%d","type":"view"}', user, math.random(0, %(items)d - 1))
  end
  return wrk.format(nil, nil, nil, #events == 1 and events[1] or "[" .. table.concat(events, ",") .. "]")
end
"""
LOADS = ((1, 1), (1000, 4), (1000, 1), (10_000, 4), (10_000, 1))
"""Events in a request, and how many in a row are one user's. A visit to the synthetic shop has four views."""


def write_logs(events: int, paths: list[Path]) -> None:
    log = generate_shop(events // EVENTS_A_USER, events // EVENTS_AN_ITEM, events).events
    for path in paths:
        write_table(path, log.schema, (log.slice(start, 500_000) for start in range(0, events, 500_000)))


def command(work: str, settings: Settings, events: int, *arguments: object) -> Row:
    """Times the whole process, start-up included. The memory is not counting PostgreSQL's own."""
    start = time.perf_counter()
    process = subprocess.Popen([*TRANSREC, *map(str, arguments)], env=environment(settings), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{work} failed")
    rate = events / (time.perf_counter() - start)
    return (
        work,
        f"{rate:,.0f} events/s",
        f"peak {usage.ru_maxrss / 1024:,.0f} MiB, {usage.ru_utime + usage.ru_stime:.1f} CPU s",
    )


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def reads(settings: Settings) -> list[Row]:
    with Store.open(settings) as store:
        users = np.random.default_rng(0).permutation(store.users.ids())[:3200].tolist()
        whole = store.events.count() / seconds_of(store.events.interactions)
        alone = median(seconds_of(lambda user=user: store.histories.read([user])) for user in users[:1600])
        batches = [users[start : start + 16] for start in range(1600, len(users), 16)] or [users[:16]]
        batched = median(seconds_of(lambda batch=batch: store.histories.read(batch)) for batch in batches) / 16
        times = pa.array(np.arange(LONG_HISTORY) * 10**6, pa.timestamp("us", "UTC"))
        store.events.add(
            pa.table({"user_id": ["crawler"] * len(times), "item_id": ["i0"] * len(times), "timestamp": times})
        )
        long = median(seconds_of(lambda: store.histories.read(["crawler"])) for _ in range(9))
    return [
        ("Load the log for training", f"{whole:,.0f} events/s", ""),
        ("Read a history", f"{1e6 * alone:.0f} µs", f"{1e6 * batched:.0f} µs each in a batch of 16"),
        (f"Read a history of {LONG_HISTORY:,} events", f"{1e3 * long:.1f} ms", ""),
    ]


def posts(settings: Settings, events: int, seconds: int) -> Iterator[Row]:
    """From 16 clients, of users and items drawn evenly."""
    shop = {"users": events // EVENTS_A_USER, "items": events // EVENTS_AN_ITEM}
    with Service(settings) as service, Store.open(settings) as store:
        for size, visit in LOADS:
            script = settings.home / "posts.lua"
            script.write_text(POSTS % (shop | {"size": size, "visit": visit}))
            os.sync()
            before, start = store.events.count(), time.perf_counter()
            wrk = f"wrk -t1 -c16 -d{seconds}s --timeout 30s --latency -s {script} {service.url}/events"
            output = subprocess.run(wrk.split(), capture_output=True, text=True, check=True).stdout
            service.http.post("/events", json={"user_id": "u0", "item_id": "i0"})  # waits for what wrk left behind
            elapsed, stored = time.perf_counter() - start, store.events.count() - before
            # A random batch may repeat an event.
            if "Non-2xx" in output or stored < 0.99 * size * int(re.findall(r"(\d+) requests in", output)[0]):
                raise SystemExit(f"events were refused or lost:\n{output}")
            p99 = re.findall(r" 99% +(\S+)", output)[0]
            yield f"POST /events, {size:,} at a time, {visit} a user", f"{stored / elapsed:,.0f} events/s", f"p99 {p99}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--seconds", type=int, default=10, help="of each load of posts; 0 skips them")
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    parser.add_argument("--formats", nargs="+", choices=["csv", "parquet", "jsonl"], default=["csv"])
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        logs = [folder / f"log.{extension}" for extension in options.formats]
        # A command's peak memory starts at this process's, which must therefore stay small.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as child:
            child.submit(write_logs, options.events, logs).result()
            print(
                f"| Work, with {options.events:,} synthetic events | Database | Result | |\n| --- | --- | ---: | --- |"
            )
            for database in options.databases:
                os.sync()
                postgres = stack.enter_context(Postgres(durable=True)) if database == "postgresql" else None
                rows = []
                for log in logs:
                    url = postgres and postgres.new_database()
                    settings = Settings(home=folder / f"{database}{log.suffix}", database_url=url, api_key=None)
                    rows.append(command(f"Import {log.suffix}", settings, options.events, "import", log))
                rows.append(command("Import it again", settings, options.events, "import", log))
                rows.append(
                    command("Export .parquet", settings, options.events, "export", "events", folder / "out.parquet")
                )
                rows += child.submit(reads, settings).result()
                rows += posts(settings, options.events, options.seconds) if options.seconds else []
                for work, *figures in rows:
                    print(f"| {work} | {database} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
