"""Real servers on loopback, each a process that its caller starts and stops."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import httpx
import psycopg
import redis
from pydantic import SecretStr

TRANSREC = [sys.executable, "-m", "transrec"]
ROOT = Path(__file__).parent.parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s: {condition}")
        time.sleep(0.05)
    return value


def find_program(name):
    """On the PATH, where Debian puts PostgreSQL, or where `make test` puts conda-forge's builds."""
    folders = [*os.get_exec_path(), *sorted(Path("/usr/lib/postgresql").glob("*/bin")), ROOT / ".venv/tools/bin"]
    if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
        return found
    raise FileNotFoundError(f"{name} is not installed. `make test` installs it.")


def environment(settings=None):
    """This process's environment, with those settings in place of its own."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("TRANSREC_")}
    for name in settings.model_fields_set if settings else ():
        value = getattr(settings, name)
        if name == "event_types":
            value = ",".join(f"{kind}={interest.name}" for kind, interest in value.items())
        if value is not None:
            variables[f"TRANSREC_{name.upper()}"] = str(
                value.get_secret_value() if isinstance(value, SecretStr) else value
            )
    return variables


class Server:
    """A context manager. Between entry and exit it may be stopped and started again, on the same port."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port = free_port()
        self.command, self.options = [], {}

    @cached_property
    def folder(self):
        return Path(tempfile.mkdtemp(prefix="transrec-test-"))

    def answers(self):
        raise NotImplementedError

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def launch(self):
        with (self.folder / "output").open("a") as output:
            self.process = subprocess.Popen(
                list(map(str, self.command)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **self.options,
            )

    def wait_until_ready(self):
        wait_for(lambda: self.process.poll() is not None or self.answers(), 120)
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.command} exited:\n{self.output}")

    def start(self):
        self.launch()
        self.wait_until_ready()

    def stop(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(self.stop_signal)
        return self.process.wait(60)

    def kill(self):
        """Kill it and its children, with no warning."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def close(self):
        try:
            self.stop()
        finally:
            self.kill()
            shutil.rmtree(self.folder)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception):
        self.close()


class Postgres(Server):
    PASSWORD = "tr-test-pa55word"
    stop_signal = signal.SIGINT

    def __init__(self, durable=False):
        super().__init__()
        self.options = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "nobody")
            self.options["user"] = "nobody"
        (self.folder / "password").write_text(self.PASSWORD)
        (self.folder / "password").chmod(0o644)
        initdb = "-D data -U transrec -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync"
        subprocess.run([find_program("initdb"), *initdb.split()], check=True, capture_output=True, **self.options)
        settings = f"-D data -h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync={durable}"
        self.command = [find_program("postgres"), *settings.split()]

    def url(self, database="postgres"):
        return f"postgresql://transrec:{self.PASSWORD}@127.0.0.1:{self.port}/{database}"

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Redis(Server):
    """Keeps nothing over a restart, but for what `client.save()` wrote."""

    def __init__(self):
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, retry=None)
        self.command = [find_program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        self.options = {"cwd": self.folder}

    def answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


class Service(Server):
    """`transrec serve`, or another command that listens. `http` sends the admin key, where the settings name one."""

    def __init__(self, settings, *arguments, command="serve"):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, headers=bearer(settings.admin_key), timeout=60, trust_env=False)
        self.command = [*TRANSREC, command, "--port", self.port, *arguments]
        self.options = {"env": environment(settings)}

    def answers(self):
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success

    def close(self):
        self.http.close()
        super().close()


def bearer(key):
    return {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
