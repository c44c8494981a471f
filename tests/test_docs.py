"""`transrec demo`, the requests that it prints, and the manual's examples run against it."""

import re
import shlex
import subprocess
import sys

import pytest
import typer

from tests.conftest import ADMIN_KEY
from tests.manual import PAGES, blocks, run_shell, section
from tests.servers import ROOT, Service, environment, free_port
from transrec.cli.main import app
from transrec.core.settings import Settings

DOCUMENTED_ADDRESS = re.compile(r"(http://)?(127\.0\.0\.1|localhost):8000")
WITH_REQUESTS = [page for page in PAGES if DOCUMENTED_ADDRESS.search(page.read_text())]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def real_home(tmp_path_factory):
    return tmp_path_factory.mktemp("real-home")


@pytest.fixture(scope="module")
def demo(real_home):
    real_database = f"postgresql://127.0.0.1:{free_port()}/shop"
    with Service(Settings(home=real_home, database_url=real_database, admin_key=ADMIN_KEY), command="demo") as service:
        yield service


def test_the_demo_prints_requests_that_work_and_touches_no_real_store(demo, real_home, tmp_path):
    requests = re.findall(r"^ +(curl .*)$", demo.output, re.MULTILINE)
    first, _, second, *others = (run_shell(request, tmp_path) for request in requests)
    assert '"personal"' in first
    assert re.findall(r'"item_id":"(\w+)"', first) != re.findall(r'"item_id":"(\w+)"', second)
    assert all(others)
    assert "synthetic" in demo.output
    assert demo.http.get("/dashboard/synthetic").json() is True
    assert ADMIN_KEY not in demo.output
    assert not list(real_home.iterdir())


@pytest.fixture(scope="module")
def variables(demo):
    home = re.search(r"TRANSREC_HOME=(\S+)", demo.output)[1]
    printed = run_shell("transrec keys", home, TRANSREC_HOME=home, TRANSREC_ADMIN_KEY=ADMIN_KEY)
    return dict(line.split("=") for line in printed.splitlines()) | {"TRANSREC_HOME": home}


@pytest.mark.parametrize("page", WITH_REQUESTS, ids=lambda page: page.name)
def test_requests_in_the_manual_succeed(page, demo, variables, tmp_path):
    text = DOCUMENTED_ADDRESS.sub(demo.url, page.read_text())
    shell = "".join(block for block in blocks(text, "sh|bash") if "curl" in block and "docker" not in block)
    python = "".join(block for block in blocks(text, "python") if "import httpx" in block)
    assert set(re.findall(r"https?://[\w.:-]+", shell + python)) <= {demo.url}
    run_shell(shell, tmp_path, **variables)
    subprocess.run([sys.executable, "-c", python], env=environment() | variables, cwd=tmp_path, check=True)


@each_page
def test_commands_in_the_manual_exist_with_their_options(page):
    script = "".join(blocks(page.read_text(), "sh|bash")).replace("\\\n", " ")
    for line in re.findall(r"(?:^|[ /(])transrec ([a-z][^|;&)\n]*)", script, re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while words and hasattr(command, "commands"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {name for parameter in command.params for name in parameter.opts + parameter.secondary_opts}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known | {"--help"}, line


@each_page
def test_links_in_the_manual_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_every_setting_is_documented():
    documented = set(re.findall(r"`TRANSREC_(\w+)`", section(ROOT / "docs/operations.md", "Settings")))
    assert documented >= {name.upper() for name in Settings.model_fields}
