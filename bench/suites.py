"""Time parsu beside Seismic Un*x, segyio and a plain copy, and print the tables as Markdown."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from features import formats, interfaces, operators, shapes, targets
from sizes import disk, large, plans, scale
from timing import Bench

HERE = Path(__file__).resolve().parent


def hosts(bench: Bench) -> None:
    """Seven test hosts. This needs root."""
    inside = [sys.executable, str(HERE / "hosts.py"), str(bench.folder), str(bench.runs)]
    subprocess.run([HERE.parent / "scripts/test-cluster", "--hosts", "7", "--", *inside], check=True)


SUITES: dict[str, Callable[[Bench], None]] = {
    suite.__name__: suite
    for suite in (targets, operators, formats, interfaces, shapes, scale, plans, disk, large, hosts)
}


def main() -> None:
    ending = "suites:\n" + "\n".join(f"  {name:12}{suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        "bench/run", description=__doc__, epilog=ending, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", nargs="*", help="default: all, which need 18 GB of memory and 40 GB of disk")
    parser.add_argument("--runs", type=int, default=5, help="the times that each command is run (default: 5)")
    parser.add_argument("--memory", type=Path, default=Path("/dev/shm"), help="a folder on tmpfs")
    parser.add_argument("--disk", type=Path, default=Path("/var/tmp"), help="a folder on a real disk")
    args = parser.parse_args()
    if unknown := set(args.suite) - set(SUITES):
        parser.error(f"unknown suite {unknown.pop()}")
    if "SU_BIN" not in os.environ:
        parser.error("set SU_BIN to the folder of a little-endian Seismic Un*x's programs")
    os.environ["PATH"] = ":".join(os.environ[name] for name in ("PARSU_BIN", "SU_BIN", "PATH"))
    for name in args.suite or SUITES:
        is_cold = SUITES[name] in (disk, large)
        with tempfile.TemporaryDirectory(dir=args.disk if is_cold else args.memory) as folder:
            SUITES[name](Bench(Path(folder), args.runs, is_cold))


if __name__ == "__main__":
    main()
