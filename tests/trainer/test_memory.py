from types import SimpleNamespace

import psutil
import pytest

from transrec_trainer import memory

MACHINE = 10_000
V2 = {"memory.max": "900", "memory.current": "500", "memory.stat": "anon 400\nactive_file 30\ninactive_file 70"}
V1 = {"memory.limit_in_bytes": "900", "memory.usage_in_bytes": "500", "memory.stat": "total_inactive_file 100"}
UNLIMITED = V2 | {"memory.max": "max"}


@pytest.mark.parametrize(
    ("own", "groups", "free"),
    [
        ("0::/", {".": V2}, 500),
        ("0::/", {".": UNLIMITED}, MACHINE),
        ("0::/pod/trainer", {"pod": V2, "pod/trainer": UNLIMITED}, 500),
        ("5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/", {"memory": V1}, 500),
        (None, {}, MACHINE),
    ],
)
def test_free_memory_is_the_least_that_the_machine_and_any_group_leave(own, groups, free, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=MACHINE))
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    if own:
        (tmp_path / "own").write_text(f"{own}\n")
    for group, files in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (tmp_path / group / name).write_text(f"{text}\n")
    assert memory.free_bytes() == free
