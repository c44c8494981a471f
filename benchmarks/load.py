"""Putting a server under load with wrk."""

import json
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.servers import Server

SCRIPT = """
local requests, sent = {}, 0
function init(args)
  for line in io.lines(args[1]) do
    local path, body = line:match("([^\\t]*)\\t(.*)")
    local post = wrk.format("POST", path, {["Content-Type"] = "application/json"}, body)
    requests[#requests + 1] = body == "" and wrk.format("GET", path) or post
  end
end
function request()
  sent = sent % #requests + 1
  return requests[sent]
end
function done(summary, latency)
  local e = summary.errors
  io.write(string.format("\\n[%d, %d, %d, %d, %d]", summary.requests, summary.duration, latency:percentile(50),
    latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
"""

Call = str | tuple[str, object]
"""A path to GET, or a path and a body to POST."""


@dataclass(frozen=True)
class Load:
    requests: int
    rate: float
    median_ms: float
    p99_ms: float
    failed: int
    cpu_us: float  # of the server's own processes, for each request


def put_load(server: Server, calls: Iterable[Call], seconds: int, connections: int = 16) -> Load:
    """Make the calls in order, and again from the first."""
    lines = (f"{call}\t\n" if isinstance(call, str) else f"{call[0]}\t{json.dumps(call[1])}\n" for call in calls)
    with TemporaryDirectory() as folder:
        script, listed = Path(folder, "load.lua"), Path(folder, "calls")
        script.write_text(SCRIPT)
        listed.write_text("".join(lines))
        command = f"wrk -t1 -c{connections} -d{seconds}s --timeout 30s -s {script} http://127.0.0.1:{server.port}"
        before = _cpu_seconds(server)
        output = subprocess.run([*command.split(), "--", listed], check=True, capture_output=True, text=True).stdout
    requests, microseconds, median, p99, failed = json.loads(output.splitlines()[-1])
    cpu = 1e6 * (_cpu_seconds(server) - before) / requests
    return Load(requests, 1e6 * requests / microseconds, median / 1000, p99 / 1000, failed, cpu)


def processes(server: Server) -> list[psutil.Process]:
    parent = psutil.Process(server.process.pid)
    return [parent, *parent.children(recursive=True)]


def _cpu_seconds(server: Server) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes(server))
