import socket
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.servers import Postgres, free_port
from transrec.cli.main import app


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


def test_up_says_which_command_takes_the_option_that_a_file_needs(transrec, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("user,item,date\nann,tea,01/12/2010\n")
    message = only_message(transrec("up", log, "--port", 0, check=False))
    assert "--date-format day-first" in message
    assert f"`transrec import {log}`" in message


def test_the_list_of_commands_is_not_cut_short():
    for command in ([], ["export"], ["models"]):
        assert "...\n" not in CliRunner().invoke(app, [*command, "--help"]).output.partition("Commands:")[2]


def test_before_training_the_commands_say_that_there_is_no_model(transrec, tmp_path):
    assert "no models yet" in transrec("models", "list").stdout
    assert "No model is live" in transrec("export", "recommendations", tmp_path / "lists.csv").stderr


def test_a_worker_with_a_misspelt_device_does_not_start(transrec):
    assert "--device" in only_message(transrec("worker", "--device", "gpu", check=False))
