"""How many cores this process can keep busy."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """The usable cores, capped by the CPU quota: a container sees all of its host's cores."""
    usable = getattr(os, "sched_getaffinity", None)
    return min([len(usable(0)) if usable else os.cpu_count() or 1, *_quotas()])


def _quotas() -> Iterator[int]:
    """The CPU quotas, in cores, of the process's cgroups (v1 or v2) and their ancestors."""
    for line in _text(_MEMBERSHIPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            folder = _CGROUPS / ("cpu" if controllers else "") / level
            match " ".join(_text(folder / name) for name in files).split():
                case [quota, period] if quota.isdecimal():
                    yield math.ceil(int(quota) / int(period))


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
