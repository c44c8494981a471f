"""How much more memory this process may take. psutil knows the machine's, and not a container's limit."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
"""By controller, which is unnamed in cgroup v2: the limit, the usage, and the prefix of the figures in memory.stat."""


def free_bytes() -> int:
    return min([psutil.virtual_memory().available, *_room_in_groups()])


def _room_in_groups() -> Iterator[int]:
    """Under the limit of the process's group and of each above it. A container may see its own group as the root."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in _FILES:
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # the group is not mounted, or its limit is "max"
                    yield _room_in(GROUPS / controller / group, *_FILES[controller])


def _room_in(group: Path, limit: str, usage: str, prefix: str) -> int:
    """The usage counts cached files, which the kernel gives up before it kills."""
    figures = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    cached = sum(int(figures.get(f"{prefix}{name}", 0)) for name in ("active_file", "inactive_file"))
    return max(0, int((group / limit).read_text()) - int((group / usage).read_text()) + cached)
