"""Following a job from outside, and making things go wrong at the chosen moments."""

import contextlib
import json
import os
import random
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

import hosts
from scenario import COMMIT_STEPS, HOSTS, Fault, Scenario


class Saboteur:
    """Carries out a scenario's faults, and remembers what they destroyed."""

    def __init__(self, plan: Scenario, dice: random.Random) -> None:
        self.plan, self.dice = plan, dice
        self.partial = Path(plan.output + ".partial")
        self.old_output = self.output_inode()
        self.old_folders = {host: hosts.names(hosts.store_of(host)) for host in HOSTS}
        self.input = json.loads(Path("line/manifest.json").read_text())
        self.struck: list[str] = []
        self.killed: set[str] = set()
        self.cut: set[str] = set()
        # Damaged files, each as its host and inode; and damaged input, as host and fragment.
        self.flipped: set[tuple[str, int]] = set()
        self.flipped_input: set[tuple[str, int]] = set()
        # Who had each fragment of the input just before the first fault.
        self.holders: list[set[str]] = []
        self.killed_in_commit: set[str] = set()
        self.recoveries: list[float] = []
        self.loss: tuple[float, int] | None = None
        self.timers: list[threading.Timer] = []

    def run(self, job: subprocess.Popen[bytes], log: Path, patience: float) -> None:
        """Returns when the job has ended and all that is temporary has been undone."""
        deadline = time.monotonic() + patience

        def wait(is_due: Callable[[], bool], nap: float = 0.02) -> bool:
            while job.poll() is None:
                if time.monotonic() > deadline:
                    raise AssertionError("the job hangs")
                if self.loss and self.attempt() > self.loss[1]:
                    self.recoveries.append(time.monotonic() - self.loss[0])
                    self.loss = None
                if is_due():
                    return True
                time.sleep(nap)
            return False

        def strike_when_due(fault: Fault) -> None:
            attempt = self.attempt()
            moments: dict[str, Callable[[], bool]] = {
                "launch": lambda: True,
                "once": lambda: True,
                "work": lambda: self.attempt() > 0,
                "relaunch": lambda: b"launch 2" in log.read_bytes(),
                "recovery": lambda: self.attempt() > attempt,
            }
            if fault.moment in COMMIT_STEPS:
                wait(lambda: self.attempt() > 0)
                ranks = hosts.ranks(fault.host)
                if wait(lambda: self.has_reached(fault.moment), nap=0.001):
                    self.strike(fault, ranks)
            elif wait(moments[fault.moment]):
                due = time.monotonic() + fault.delay
                if wait(lambda: time.monotonic() >= due and self.has_target(fault)):
                    self.strike(fault, hosts.ranks(fault.host))

        for fault in self.plan.faults:
            strike_when_due(fault)
        wait(lambda: False, nap=0.05)
        for timer in self.timers:
            timer.join()

    def has_target(self, fault: Fault) -> bool:
        """Whether there is anything yet for a fault to hit."""
        if fault.kind == "flip-work":
            return bool(self.files(fault.host, in_input=False))
        return not fault.kind.endswith("-rank") or bool(hosts.ranks(fault.host))

    def files(self, host: str, in_input: bool) -> list[Path]:
        """A host's fragments of the input, or of what the job has written."""
        pattern = f"parsu-{self.input['id']}/*.su" if in_input else "*.attempt-*/[ow]*/**/*.su"
        with contextlib.suppress(OSError):
            return [path for path in sorted(hosts.store_of(host).glob(pattern)) if path.stat().st_size]
        return []

    def strike(self, fault: Fault, ranks: list[int]) -> None:
        """Makes one fault happen now."""
        host, victim = fault.host, self.dice.sample(ranks, min(len(ranks), 1))
        # Changing the cluster takes a while, in which the job must not get past the moment.
        hosts.send(victim if fault.kind.endswith("-rank") else ranks, signal.SIGSTOP)
        if fault.kind not in ("fill", "flip-input", "flip-work"):
            self.loss = (time.monotonic(), self.attempt())
        self.holders, has_hit = (
            self.holders or self.input_holders(),
            bool(victim) or "-rank" not in fault.kind,
        )
        match fault.kind:
            case "kill-rank":
                hosts.send(victim, signal.SIGKILL)
            case "stop-rank":
                self.later(fault.lasts, lambda: hosts.send(victim, signal.SIGCONT))
            case "kill-host":
                if self.has_reached("published"):
                    self.killed_in_commit.add(host)
                self.killed.add(host)
                hosts.control("kill", host)
            case "cut":
                self.cut.add(host)
                hosts.control("cut", host)
                self.later(fault.lasts, lambda: hosts.control("mend", host))
            case "fill":
                hosts.control("fill", host)
            case _:
                has_hit = self.flip(host, in_input=fault.kind == "flip-input")
        if not fault.kind.endswith("-rank"):
            hosts.send(ranks, signal.SIGCONT)
        self.struck += [fault.kind] * has_hit

    def flip(self, host: str, in_input: bool) -> bool:
        """Inverts one byte of a fragment of the input, or of something that the job has written."""
        # The job may remove a file at any time, or not have written any.
        with contextlib.suppress(OSError, IndexError, ValueError):
            path = self.dice.choice(self.files(host, in_input))
            with path.open("r+b", buffering=0) as file:
                status = os.fstat(file.fileno())
                offset = self.dice.randrange(status.st_size)
                os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, offset)[0] ^ 0xFF]), offset)
            self.flipped.add((host, status.st_ino))
            if in_input or path.name.startswith("0-"):
                self.flipped_input.add((host, int(path.stem[-5:])))
            return True
        return False

    def later(self, delay: float, action: Callable[[], None]) -> None:
        """Undoes a fault after a while."""
        self.timers.append(threading.Timer(delay, action))
        self.timers[-1].start()

    def input_holders(self) -> list[set[str]]:
        """The hosts with each fragment of the input, by its manifest and by the journal of a checkpoint."""
        fragments = json.loads(Path("line/manifest.json").read_text())["fragments"]
        holders = [{copy["host"] for copy in fragment["copies"]} for fragment in fragments]
        journals = (hosts.names(attempt / "journal") for attempt in self.list_attempt_directories())
        for entry in (entry for journal in journals for entry in journal):
            if entry.startswith("0-") and "lanes" not in entry:
                holders[int(entry.split("-")[1])].add(entry.split("@")[1])
        return holders

    def attempt(self) -> int:
        """The number of the attempt that has the lease, or 0."""
        return max((int(path.name.split("-")[1]) for path in self.list_attempt_directories()), default=0)

    def list_attempt_directories(self) -> list[Path]:
        """Returns the directories of all attempts in OUT.partial."""
        return [self.partial / name for name in hosts.names(self.partial) if name.startswith("attempt-")]

    def output_inode(self) -> int | None:
        """Changes with the commit."""
        with contextlib.suppress(OSError):
            return os.stat(self.plan.output).st_ino
        return None

    def has_reached(self, step: str) -> bool:
        """Whether the commit has got to `step`, or beyond."""

        def is_published(host: str) -> bool:
            new = set(hosts.names(hosts.store_of(host))) - {
                *self.old_folders[host],
                f"parsu-{self.input['id']}",
            }
            return any("." not in name for name in new)

        signs: list[Callable[[], bool]] = [
            lambda: any(is_published(host) for host in HOSTS if host not in self.killed),
            lambda: any(
                os.path.lexists(path / "output/new/manifest.json") for path in self.list_attempt_directories()
            ),
            lambda: any(not token.startswith("Running") for token in hosts.names(self.partial / "lease")),
            lambda: self.output_inode() not in (None, self.old_output),
        ]
        return any(sign() for sign in signs[COMMIT_STEPS.index(step) :])
