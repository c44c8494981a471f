"""Two replicas with homes of their own, on one PostgreSQL, one Redis and a local S3 server: do they agree?

pip install '.[s3]' 'moto[s3]' flask flask-cors
python -m benchmarks.replicas [--algorithm A]
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from tests.servers import TRANSREC, Postgres, Redis, Server, Service, environment, wait_for
from transrec.core.settings import Settings
from transrec.synthetic import generate_shop

USERS = 200
AT = "at=2025-01-02T00:00:00Z"


class S3(Server):
    def __init__(self) -> None:
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", self.port]

    def answers(self) -> bool:
        with suppress(httpx.TransportError):
            return httpx.put(f"{self.url}/models", trust_env=False).is_success  # makes the bucket
        return False


def page(replica: Service, user: int, query: str = "") -> dict:
    answer = replica.http.get(f"/users/u{user}/recommendations?{AT}{query}").raise_for_status().json()
    return {name: answer[name] for name in ("model", "items", "next_cursor")}


def sees_event(first: Service, second: Service, user: int) -> bool:
    top = page(second, user)["items"][0]["item_id"]
    first.http.post("/events", json={"user_id": f"u{user}", "item_id": top}).raise_for_status()
    return top not in [row["item_id"] for row in page(second, user)["items"]]


def same_list(first: Service, second: Service, user: int) -> bool:
    # The `exclude` keeps the second from using the list that the first has cached.
    return page(first, user)["items"] == page(second, user, "&exclude=nothing")["items"]


def same_next_page(first: Service, second: Service, user: int) -> bool:
    cursor = f"&cursor={page(first, user)['next_cursor']}"
    return page(first, user, cursor)["items"] == page(second, user, cursor)["items"]


def same_explanation(first: Service, second: Service, user: int) -> bool:
    path = f"/explain?user_id=u{user}&item_id=i{user}&{AT}"
    return first.http.get(path).raise_for_status().json() == second.http.get(path).json()


def compare(first: Service, second: Service) -> dict[str, int]:
    """For how many users each check holds."""

    def count(check: Callable[[Service, Service, int], bool]) -> int:
        return sum(check(first, second, user) for user in range(USERS))

    fresh = count(sees_event)
    time.sleep(2)  # a user's own events count at once, but other users' reach each replica's trends by polling
    return {
        "One's next list reflects an event posted to the other": fresh,
        "The same list": count(same_list),
        "The same next page": count(same_next_page),
        "The same explanation": count(same_explanation),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithm", default="hybrid")
    algorithm = parser.parse_args().algorithm
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        postgres, redis, s3 = (stack.enter_context(server) for server in (Postgres(), Redis(), S3()))
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            del os.environ[name]
        os.environ.update(
            AWS_ENDPOINT_URL=s3.url,
            AWS_ACCESS_KEY_ID="local",
            AWS_SECRET_ACCESS_KEY="local",
            AWS_DEFAULT_REGION="us-east-1",
            AWS_EC2_METADATA_DISABLED="true",
        )
        shared = {"database_url": postgres.new_database(), "redis_url": redis.url, "models_url": "s3://models/transrec"}
        trainer, *homes = (Settings(home=folder / name, admin_key="replicas", **shared) for name in "tab")

        def run(*arguments: object) -> None:
            subprocess.run([*TRANSREC, *map(str, arguments)], env=environment(trainer), stdout=sys.stderr, check=True)

        files = generate_shop(users=USERS).write(folder)
        run("import", files["events"], "--items", files["items"])
        run("train", "--algorithm", "popular", "--force")
        run("train", "--algorithm", algorithm, "--standby")
        replicas = [stack.enter_context(Service(home)) for home in homes]

        replicas[0].http.post("/models/2/promote").raise_for_status()
        promoted = time.monotonic()
        wait_for(lambda: all(page(replica, 0)["model"] == "2" for replica in replicas))
        followed = time.monotonic() - promoted
        agreed = compare(*replicas)

    print("| Check | Result |\n| --- | --- |")
    print(f"| Both serve a promoted model after | {followed:.1f} s |")
    for name, count in agreed.items():
        print(f"| {name} | {count} of {USERS} users |")
    sys.exit(min(agreed.values()) < USERS)


if __name__ == "__main__":
    main()
