"""Running commands side by side, and printing what was measured."""

import ctypes
import json
import mmap
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

PR_SET_THP_DISABLE = 41
OUTPUTS = ("o", "o.su", "o1.su", "o2.su", "o.sgy", "o.h5", "o.png", "report.json")


@dataclass
class Bench:
    """A folder to work in. A command finds its outputs gone, and on a disk, its inputs out of the cache."""

    folder: Path
    runs: int
    is_cold: bool = False
    has_huge_pages: bool = True

    def start(self, command: str) -> subprocess.Popen[bytes]:
        shell = ["bash", "-o", "pipefail", "-c", command]
        # Children inherit this.
        ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, int(not self.has_huge_pages), 0, 0, 0)
        return subprocess.Popen(
            shell,
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )

    def shell(self, command: str) -> None:
        self.finish(self.start(command), command)

    @staticmethod
    def finish(process: subprocess.Popen[bytes], command: str) -> None:
        _, said = process.communicate()
        if process.returncode:
            raise SystemExit(f"{command}\nfailed: {said.decode(errors='replace')}")

    def remove(self, *names: str) -> None:
        for path in (self.folder / name for name in names):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def prepare(self) -> None:
        self.remove(*OUTPUTS)
        if self.is_cold:
            os.sync()
            self.evict()
        else:
            self.warm()

    def once(self, command: str) -> float:
        """Seconds for the whole command, or without MPI's start-up if it writes a report."""
        self.prepare()
        started = time.perf_counter()
        self.shell(command)
        seconds = time.perf_counter() - started
        return float(self.report()["seconds"]) if "report.json" in command else seconds

    def warm(self) -> None:
        """Touches the memory that the output will get. A virtual machine gives idle pages back to its host."""
        size = max((path.stat().st_size for path in self.folder.glob("*.su")), default=0) * 9 // 8
        with mmap.mmap(-1, size + 1, mmap.MAP_PRIVATE) as huge_pages:
            huge_pages.madvise(mmap.MADV_HUGEPAGE)
            np.frombuffer(huge_pages, np.uint8)[:: mmap.PAGESIZE] = 1
            # Small pages come from the scraps between huge ones, as far as those go.
            self.shell(f"dd if=/dev/zero of=warm bs=1M count={min(size >> 20, 1000)}; rm warm")

    def times(self, *commands: str) -> list[float]:
        """The best time of each command. They take turns, so that drift falls on all alike.

        A virtual machine may take back the warmed memory at any moment, and a run that writes is then slower by
        several times, which says nothing of the command.
        """
        rounds = [[self.once(command) for command in commands] for _ in range(self.runs)]
        self.remove(*OUTPUTS)
        return [min(column) for column in zip(*rounds, strict=True)]

    def with_memory(self, command: str) -> tuple[float, int]:
        """The seconds and the peak anonymous memory, in bytes, of a command that is one process."""
        self.prepare()
        started, process, peak = time.perf_counter(), self.start(f"exec {command}"), 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) << 10 for line in status if "RssAnon" in line)])
            time.sleep(0.002)
        self.finish(process, command)
        return time.perf_counter() - started, peak

    def report(self) -> dict[str, float]:
        return dict(json.loads((self.folder / "report.json").read_text()))

    def evict(self, pid: int | None = None) -> None:
        """Drops the folder's files from the page cache, and those without names that `pid` has open."""
        unnamed = Path(f"/proc/{pid}/fd").glob("*") if pid else ()
        try:
            for path in (*self.folder.rglob("*"), *unnamed):
                if path.is_file():
                    with path.open("rb") as file:
                        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        except OSError:
            pass  # A running command's files come and go; the next round gets the rest.

    def while_evicting(self, command: str) -> float:
        """Seconds for a command that is one process and gets no help from the page cache."""
        self.prepare()
        started, process = time.perf_counter(), self.start(f"exec {command}")
        with repeating(lambda: self.evict(process.pid), 0.25):
            self.finish(process, command)
        return time.perf_counter() - started


@contextmanager
def repeating(action: Callable[[], None], interval: float) -> Iterator[None]:
    over = threading.Event()

    def loop() -> None:
        while not over.wait(interval):
            action()

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells: str | float) -> None:
    texts: Sequence[str] = [cell if isinstance(cell, str) else f"{cell:.3g}" for cell in cells]
    print("| " + " | ".join(text.replace("|", "\\|") for text in texts) + " |", flush=True)


def verdict(is_met: bool, target: str) -> str:
    return target if is_met else f"**{target}: missed**"
