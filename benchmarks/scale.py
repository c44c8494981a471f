"""A large synthetic shop from import to serving, then a soak with model swaps: time, peak memory and latency.

python -m benchmarks.scale --events 20000000 --users 500000 --items 200000 --minutes 30 --soak 600
python -m benchmarks.scale --events 5000000 --users 200000 --items 1000000 --minutes 10 --soak 0
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import numpy as np
import psutil
import pyarrow as pa

from benchmarks.load import Call, processes, put_load
from benchmarks.steady_load import steady_load
from tests.servers import TRANSREC, Service, environment, wait_for
from transrec.core.reports import Verdict
from transrec.core.settings import Settings
from transrec.serving.model_files import ModelFiles
from transrec.serving.renewal_child import run_child
from transrec.serving.shelf import Shelf
from transrec.store.models import add_model
from transrec.store.store import Store
from transrec.synthetic import generate_shop

LONG_HISTORY, MOST_USERS = 100_000, 200_000
SECONDS_BETWEEN_SWAPS = 15
RATE, LISTS_AN_EVENT, LISTS_AN_ITEM = 500, 25, 2_500


def row(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


def megabytes(some: list[psutil.Process]) -> float:
    """Pages that they share count once."""
    return sum(process.memory_full_info().pss for process in some) / 2**20


def run(settings: Settings, *arguments: object) -> str:
    began, peak = time.perf_counter(), 0.0
    command = psutil.Popen([*TRANSREC, *map(str, arguments)], env=environment(settings), stdout=sys.stderr)
    while command.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, megabytes([command, *command.children(recursive=True)]))
        time.sleep(0.5)
    if command.returncode:
        raise subprocess.CalledProcessError(command.returncode, command.args)
    return f"{time.perf_counter() - began:.0f} s, peak {peak:,.0f} MB"


def read_into_page_cache(store: Store) -> None:
    """Where it would be on a server that has been up for a while. Closing it here would drop SQLite's locks."""
    if store.database.embedded:
        subprocess.run(["cat", store.database.driver.path], stdout=subprocess.DEVNULL, check=True)


def start_up(settings: Settings) -> str:
    began = time.perf_counter()
    with Service(settings):
        return f"{time.perf_counter() - began:.1f} s"


def renewal(settings: Settings, model_folder: str) -> str:
    shutil.rmtree(Shelf(settings.home).folder, ignore_errors=True)
    began, memory = time.perf_counter(), [0]

    def watch() -> bool:
        with suppress(psutil.Error):
            memory.extend(child.memory_info().rss for child in psutil.Process().children())
        return False

    run_child(settings, [model_folder], False, watch)
    disk = sum(path.stat().st_size for path in Shelf(settings.home).folder.rglob("*"))
    return f"{time.perf_counter() - began:.0f} s, peak {max(memory) / 2**20:,.0f} MB, {disk / 2**20:,.0f} MB on disk"


def memory_after_edits(service: Service) -> str:
    """Once the child that compares all items anew has ended, and the workers have taken up its work."""
    wait_for(lambda: not any("renewal_child" in " ".join(one.cmdline()) for one in processes(service)), 120)
    time.sleep(3)
    return f"{megabytes(processes(service)):,.0f} MB"


def list_paths(store: Store, users: int) -> list[str]:
    """Every other one is asked a minute after the user's last event. A user in a session costs an index more."""
    user_ids = [f"u{user}" for user in np.random.default_rng(0).permutation(users)[:MOST_USERS]]
    queries = {}
    for user_id, user in store.histories.read(user_ids[::2]).items():
        if len(user.history):
            queries[user_id] = f"?at={datetime.fromtimestamp(user.history.times[-1] + 60, UTC):%Y-%m-%dT%H:%M:%S}"
    return [f"/users/{user_id}/recommendations{queries.get(user_id, '')}" for user_id in user_ids]


def steady(what: str, service: Service, settings: Settings, lists: Iterator[str], size: argparse.Namespace) -> None:
    """For users who were not asked before, so no cache answers. Each row adds to what the service does besides."""
    random = np.random.default_rng(1)
    for besides, events, items in (("alone", 0, 0), ("with events", 1, 0), ("with events and new items", 1, 1)):
        calls, seconds = list[Call](), max(size.steady, items * size.editing)
        for turn in range(RATE * seconds):
            calls.append(next(lists))
            if events and turn % LISTS_AN_EVENT == 0:
                user, item = random.integers((size.users, size.items))
                calls.append(("/events", {"user_id": f"u{user}", "item_id": f"i{item}"}))
            if items and turn % LISTS_AN_ITEM == 0:
                calls.append(("/items", [new_item()]))
        took = steady_load(service, settings, calls, len(calls) / seconds)[[isinstance(call, str) for call in calls]]
        for span in dict.fromkeys((size.steady, seconds)):
            median, p99, worst = np.quantile(took[: RATE * span], [0.5, 0.99, 1])
            figures = f"median {median:.1f} ms, p99 {p99:.1f}, worst {worst:.0f}"
            row(f"{RATE} lists a second {besides}, {what}, {span} s", figures)


def new_item() -> dict[str, object]:
    return {"item_id": uuid4().hex, "attributes": {"title": "Travel kettle", "category": "Coffee", "price": 29.99}}


def new_neighbours(service: Service) -> str:
    times = []
    for _ in range(9):
        time.sleep(0.6)
        service.http.post("/items", json=[item := new_item()]).raise_for_status()
        began, similar = time.perf_counter(), f"/items/{item['item_id']}/similar"
        wait_for(lambda similar=similar: service.http.get(similar).json()["source"] == "personal")
        times.append(time.perf_counter() - began)
    return f"median {np.median(times):.2f} s, worst {max(times):.2f} s"


def long_history(service: Service, store: Store, items: int) -> str:
    random, user = np.random.default_rng(0), uuid4().hex  # in a home that is kept, an earlier run's would grow
    events = {
        "user_id": [user] * LONG_HISTORY,
        "item_id": [f"i{row}" for row in random.integers(items // 2, size=LONG_HISTORY)],
        "timestamp": pa.array(1_700_000_000 + np.arange(LONG_HISTORY), pa.timestamp("s", "UTC")),
    }
    store.events.add(pa.table(events))
    time.sleep(2)
    times = []
    for turn in range(11):
        service.http.post("/events", json={"user_id": user, "item_id": f"i{turn}"}).raise_for_status()
        times.append(
            1000 * service.http.get(f"/users/{user}/recommendations").raise_for_status().elapsed.total_seconds()
        )
    return f"median {np.median(times):.0f} ms, worst {max(times):.0f} ms"


def soak(service: Service, store: Store, users: int, items: int, seconds: int) -> None:
    random, calls = np.random.default_rng(0), list[Call]()
    for user, item in random.integers((users, items), size=(30_000, 2)).tolist():
        calls += [
            f"/users/u{user}/recommendations{options}" for options in ("", "", "?n=50", f"?filter=price<{item % 90}")
        ]
        calls += [f"/items/i{item}/similar", f"/explain?user_id=u{user}&item_id=i{item}"]
        calls += [
            ("/recommendations", {"history": [f"i{item}"]}),
            ("/events", {"user_id": f"u{user}", "item_id": f"i{item}"}),
        ]
    live, memory, delays = store.models.live(), [], []
    assert live
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(put_load, service, calls, seconds)
        while not loading.done():
            time.sleep(min(SECONDS_BETWEEN_SWAPS, seconds / 2))
            memory.append(megabytes(processes(service)))
            with store.database.transaction() as connection:  # the same files under a new id, so they are loaded anew
                swapped = str(add_model(connection, live.folder, live, None, Verdict(status="live", reason="Soak.")))
            began = time.perf_counter()
            wait_for(lambda swapped=swapped: service.http.get("/readyz").json()["model"] == swapped)
            delays.append(time.perf_counter() - began)
    load = loading.result()
    row(f"Soak of {seconds} s, mixed", f"{load.requests:,} requests, {load.failed} failed, p99 {load.p99_ms:.0f} ms")
    row("Model swaps in it", f"{len(delays)}, the slowest served after {max(delays):.1f} s")
    quarters = (part.mean() for part in np.array_split(memory, min(4, len(memory))))
    row("Memory by quarter of it", ", ".join(f"{mean:,.0f} MB" for mean in quarters))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("events", 2_000_000), ("users", 50_000), ("items", 20_000), ("seconds", 10), ("soak", 60)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--steady", type=int, default=30, help="the seconds of each run at a steady rate")
    parser.add_argument("--editing", type=int, default=0, help="the seconds that the run with new items goes on for")
    parser.add_argument("--minutes", type=float, default=3, help="the training budget")
    parser.add_argument("--algorithm", default="hybrid")
    parser.add_argument("--home", type=Path, help="keep the store and the model here, and use them if they exist")
    size = parser.parse_args()

    print(f"| {size.events:,} events, {size.users:,} users, {size.items:,} items | |\n| --- | --- |")
    with TemporaryDirectory() as scratch:
        settings = Settings(home=size.home or Path(scratch, "home"), admin_key=uuid4().hex)
        if not (settings.home / "models").exists():
            files = generate_shop(size.users, size.items, size.events).write(Path(scratch))
            row(
                "Import", run(settings, "import", files["events"], "--items", files["items"], "--users", files["users"])
            )
            row("Training", run(settings, "train", "--algorithm", size.algorithm, "--set", f"minutes={size.minutes}"))
        with Store.open(settings) as store:
            live = store.models.live()
            assert live
            index = ModelFiles(settings).load(live.folder).index
            row(
                "Index",
                f"{index.recipe}, {index.depth} candidates, keeps {index.recall:.1%} of the top 10"
                if index
                else "none",
            )
            lists = list_paths(store, size.users)
            row("Comparing all items anew", renewal(settings, live.folder))
            shutil.rmtree(Shelf(settings.home).folder)
            row("Start-up, and again with no edit since", f"{start_up(settings)}, {start_up(settings)}")
            with Service(settings, "--workers", 2) as service:
                read_into_page_cache(store)
                put_load(service, lists[::-1], size.seconds)
                row("Memory, two workers", f"{megabytes(processes(service)):,.0f} MB")
                steady("two workers", service, settings, cycle(lists), size)
                row("Memory after those edits, two workers", memory_after_edits(service))
            with Service(settings) as service:
                read_into_page_cache(store)
                load = put_load(service, lists[::-1], size.seconds)
                row("Lists, as fast as it goes", f"{load.rate:,.0f} a second, {load.cpu_us:.0f} µs of CPU each")
                row("Memory, one worker", f"{megabytes(processes(service)):,.0f} MB")
                steady("one worker", service, settings, cycle(lists), size)
                row("Memory after those edits, one worker", memory_after_edits(service))
                row("A new item's neighbours", new_neighbours(service))
                row(
                    f"A user with {LONG_HISTORY:,} events, after each new one", long_history(service, store, size.items)
                )
                if size.soak:
                    soak(service, store, size.users, size.items, size.soak)


if __name__ == "__main__":
    main()
