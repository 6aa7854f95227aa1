"""The hosts of a test cluster, seen from its login host."""

import contextlib
import os
import subprocess
from pathlib import Path

STATE = Path("/run/cluster/hosts")


def control(verb: str, host: str) -> None:
    """Kills, cuts, mends or fills a host."""
    subprocess.run(["cluster", verb, host], check=True)


def anchor(host: str) -> Path:
    """The process that keeps a host alive."""
    return Path("/proc", (STATE / host / "anchor").read_text().strip())


def store() -> str:
    """The path at which each host has its part of the node-local store."""
    return os.environ["CLUSTER_DISK"] + "/store"


def store_of(host: str) -> Path:
    """A host's part of the store, by a path that works from here."""
    return anchor(host) / "root" / store().lstrip("/")


def names(folder: Path) -> list[str]:
    """What a folder holds. It may vanish at any time."""
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def ranks(host: str) -> list[int]:
    """The process ids of a host's ranks. `cluster pids` would take longer than a commit does."""
    network, found = os.readlink(anchor(host) / "ns/net"), []
    for pid in filter(str.isdigit, names(Path("/proc"))):
        with contextlib.suppress(OSError):
            is_rank = os.readlink(f"/proc/{pid}/exe").endswith("/su-parrun")
            if is_rank and os.readlink(f"/proc/{pid}/ns/net") == network:
                found.append(int(pid))
    return sorted(found)


def send(pids: list[int], signal: int) -> None:
    """Signals those of the processes that still exist."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal)
