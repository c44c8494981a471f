"""The code blocks of the README and docs/, and a way to run them."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.servers import ROOT, environment, find_program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(text, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def section(page, heading):
    return re.search(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", page.read_text(), re.MULTILINE | re.DOTALL)[1]


def run_shell(script, folder, settings=None, **variables):
    """As a reader would, but that any failure ends it, a 4xx or 5xx included."""
    programs = [Path(sys.executable).parent, *os.get_exec_path()]
    programs += [Path(find_program(name)).parent for name in ("initdb", "sqlite3")]
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", f'curl() {{ command curl -sS --fail-with-body "$@"; }}\n{script}'],
        env=environment(settings) | {"PATH": os.pathsep.join(map(str, programs)), "NO_PROXY": "127.0.0.1"} | variables,
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{script}\n{done.stdout[-1000:]}\n{done.stderr[-2000:]}"
    return done.stdout
