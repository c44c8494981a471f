"""No engine is needed: Compose itself checks the files, and their commands then run here as processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.servers import ROOT, Postgres, Server, environment, find_program, free_port, wait_for


def compose_command():
    if shutil.which("docker") and subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0:
        return ["docker", "compose"]
    try:
        return [find_program("docker-compose")]
    except FileNotFoundError:
        pytest.skip("Docker Compose is not installed")


def services(project, *files):
    """As Compose resolves them, with `project` for the folder that holds .env and data."""
    options = [word for name in ("docker-compose.yml", *files) for word in ("--file", ROOT / name)]
    command = [*compose_command(), *options, "--project-directory", project, "config", "--format", "json"]
    return json.loads(subprocess.run(command, env=environment(), check=True, capture_output=True).stdout)["services"]


def test_only_the_api_is_published_and_on_loopback(tmp_path):
    stack = services(tmp_path)
    published = [(name, port["host_ip"]) for name, service in stack.items() for port in service.get("ports", [])]
    assert published == [("api", "127.0.0.1")]


def test_the_override_gives_the_trainer_the_gpu(tmp_path):
    trainer = services(tmp_path, "docker-compose.gpu.yml")["trainer"]
    assert trainer["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert f" AS {trainer['build']['target']}\n" in (ROOT / "Dockerfile").read_text()


class Container(Server):
    """A service's own command and environment, with its addresses and volumes moved to this machine's."""

    def __init__(self, service, project, places):
        super().__init__()
        pattern = re.compile("|".join(map(re.escape, places)))
        self._move = lambda text: pattern.sub(lambda found: str(places[found[0]]), text)
        variables = {name: self._move(value) for name, value in service.get("environment", {}).items()}
        path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        self.options = {"env": environment() | variables | {"PATH": path}, "cwd": project}
        self.command = [self._move(word) for word in service.get("command") or []]
        self._health_check = service.get("healthcheck", {}).get("test", ["CMD", "true"])[1:]

    def execute(self, program, *arguments):
        program = shutil.which(program, path=self.options["env"]["PATH"]) or find_program(program)
        return subprocess.run([program, *map(self._move, arguments)], capture_output=True, text=True, **self.options)

    def answers(self):
        return self.execute(*self._health_check).returncode == 0


def test_the_stack_turns_a_file_into_personal_lists(tmp_path, shop, shared_postgres, cleanup):
    (tmp_path / ".env").write_text(f"POSTGRES_PASSWORD={Postgres.PASSWORD}\nTRANSREC_ALGORITHM=rp3beta\n")
    shop.write(tmp_path / "data")
    stack = services(tmp_path)
    assert stack["postgres"]["environment"] == {"POSTGRES_USER": "transrec", "POSTGRES_PASSWORD": Postgres.PASSWORD}
    api_port, redis_port = free_port(), free_port()
    places = {
        "postgres:5432/transrec": shared_postgres.new_database().partition("@")[2],
        "5432": shared_postgres.port,
        "redis:6379": f"127.0.0.1:{redis_port}",
        "6379": redis_port,
        "0.0.0.0": "127.0.0.1",
        "8000": api_port,
        stack["api"]["volumes"][0]["target"]: tmp_path / "volume",
    }
    containers = {name: Container(service, tmp_path, places) for name, service in stack.items()}
    containers["redis"].command[0] = find_program("redis-server")
    containers["redis"].command += ["--bind", "127.0.0.1", "--port", redis_port]

    assert containers["postgres"].answers()
    cleanup.enter_context(containers["redis"])
    assert containers["migrate"].execute(*containers["migrate"].command).returncode == 0
    trainer, api = (cleanup.enter_context(containers[name]) for name in ("trainer", "api"))

    imported = trainer.execute("transrec", "import", "data/events.parquet", "--items", "data/items.parquet")
    assert imported.returncode == 0, imported.stderr
    keys = dict(line.split("=") for line in api.execute("transrec", "keys").stdout.splitlines())
    url = f"http://127.0.0.1:{api_port}/users/u1/recommendations"
    headers = {"Authorization": f"Bearer {keys['TRANSREC_API_KEY']}"}
    wait_for(lambda: httpx.get(url, headers=headers, trust_env=False).json()["source"] == "personal", 120)
    assert (trainer.stop(), api.stop()) == (0, 0)
