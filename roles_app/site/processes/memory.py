"""How much memory this process may use. A container or a systemd unit may cap it."""

import os
from contextlib import suppress
from pathlib import Path


def usable_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or the lowest limit of this process's cgroup and those above it."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)  # cgroup v2 names no controller
            name = "memory.limit_in_bytes" if controller else "memory.max"
            for folder in (own := Path(group.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):  # no such file, or `max`
                    file = root / "sys/fs/cgroup" / controller / folder / name
                    limits.append(int(file.read_text()))
    return min(limits)
