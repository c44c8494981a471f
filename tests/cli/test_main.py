import socket
import subprocess
import sys

import pytest

from tests.servers import Postgres, free_port


def test_help_loads_nothing_slow():
    script = "import sys, transrec.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pydantic", "sqlalchemy", "fastapi", "pyarrow", "torch"} & set(loaded)


def only_message(done):
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


def test_keys_are_generated_once(transrec, configure):
    first, second = (transrec("keys", settings=configure(admin_key=None)).stdout for _ in range(2))
    assert first == second
    assert [line.partition("=")[0] for line in first.splitlines()] == ["TRANSREC_API_KEY", "TRANSREC_ADMIN_KEY"]


def test_a_database_that_is_down_gets_one_message_without_the_password(transrec, configure):
    settings = configure(database_url=f"postgres://me:{Postgres.PASSWORD}@127.0.0.1:{free_port()}/shop")
    message = only_message(transrec("migrate", settings=settings, check=False))
    assert "TRANSREC_DATABASE_URL" in message
    assert Postgres.PASSWORD not in message


@pytest.mark.parametrize("command", ["serve", "up", "demo"])
def test_a_port_in_use_gets_one_message(transrec, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in only_message(transrec(command, "--port", taken.getsockname()[1], check=False))


def test_a_bad_server_wide_filter_gets_one_message(transrec, configure):
    done = transrec("serve", "--port", 0, settings=configure(filter="price >"), check=False)
    assert "TRANSREC_FILTER" in only_message(done)


def test_up_serves_a_log_too_small_to_learn_from(settings, serve, tmp_path):
    (tmp_path / "log.csv").write_text("user,item\nann,tea\n")
    service = serve(settings, tmp_path / "log.csv", command="up")
    assert service.http.get("/users/bob/recommendations").json()["items"][0]["item_id"] == "tea"
    assert "No model was trained" in service.output
    assert settings.admin_key.get_secret_value() not in service.output
