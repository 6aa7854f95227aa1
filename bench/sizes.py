"""The suites for large inputs, and for a real disk."""

import json
import os
import statistics
import subprocess
from dataclasses import replace
from pathlib import Path

import surveys
from jobs import COLUMNS, MAIN, SORT, STACK, compare, compare_targets, copy, halves, ours, su
from timing import Bench, row, table, verdict


def scale(bench: Bench) -> None:
    """Ten times the data, and the sizes that must work."""
    sizes = []
    for shots in (512, 5120):
        surveys.line(bench, shots=shots)
        jobs = [f"{ours(pipeline)} --memory 256M" for pipeline in MAIN.values()]
        sizes.append(
            [statistics.median_low(bench.with_memory(job) for _ in range(bench.runs)) for job in jobs]
        )
    columns = ("767 MB, s", "7.7 GB, s", "Ratio", "Memory at 767 MB, MB", "At 7.7 GB, MB", "Target")
    table("Ten times the data, with `--memory 256M`", "Job", *columns)
    for name, (small, little), (large, much) in zip(MAIN, *sizes, strict=True):
        outcome = verdict(large <= 11 * small and much < 256 << 20, "11×, 256M")
        row(name, small, large, large / small, little / 1e6, much / 1e6, outcome)

    table("7.7 GB with the default memory", *COLUMNS)
    compare_targets(replace(bench, runs=1), "", list(MAIN))

    table("Sizes", "Job", "s")
    one_fragment = "su-split line.su o --parts 1 && su-info o --verify"
    row("One fragment of 7.7 GB, written and verified", bench.once(one_fragment))
    bench.remove("o")
    surveys.line(bench)
    row("Sort, NMO and stack on 64 ranks", bench.once(f"mpirun -n 64 {ours(STACK)} --report report.json"))


def plans(bench: Bench) -> None:
    """The manifest and the plans for 100 TB on 1,000 hosts."""
    table("3 billion traces on 1,000 hosts", "Step", "s")
    bench.shell("su-synth survey --shots 1 --channels 1 --ns 8250 --store disk")
    path = bench.folder / "survey/manifest.json"
    manifest = json.loads(path.read_text())
    for count in (1000, 100_000):
        fragment = manifest["fragments"][0] | {"traces": 3_000_000_000 // count}
        copies = ([{"slot": 0, "host": f"node{number % 1000}"}] for number in range(count))
        path.write_text(json.dumps(manifest | {"fragments": [fragment | {"copies": one} for one in copies]}))
        row(f"`su-info` of {count} fragments", *bench.times("su-info survey"))
    subprocess.run(Path(os.environ["PARSU_BIN"]) / "examples/time_plan", check=True)


def disk(bench: Bench) -> None:
    """A real disk, with a cold cache, and with peers that sync as we do."""
    table("On a disk, cold", *COLUMNS)
    for ns in (250, 1500, 8000):
        surveys.line(bench, shots=512 * 1560 // (ns + 60), ns=ns)
        for name, pipeline in MAIN.items():
            compare(bench, f"{ns} samples: {name}", ours(pipeline), f"{su(pipeline)} && sync o.su")
        compare(bench, f"{ns} samples: `su-info`", "su-info line.su", "surange <line.su")


def large(bench: Bench) -> None:
    """Sorts that are larger than their memory, on a disk."""
    surveys.line(bench, shots=5120)
    columns = ("s", "`dd`, s", "Sort ÷ `dd`", "Direct read, s", "Direct copy, s", "Sort ÷ direct", "Target")
    table("7.7 GB on a disk with `--memory 1G`, evicted all the while", "Sort", *columns)
    sort, read = f"{ours(SORT)} --memory 1G", halves(bench, "of=/dev/null", "of=/dev/null")
    plain = "dd if=line.su of=o.su bs=256K conv=fsync"
    for name, target in {"Shot to CDP order": 1.5, "Random keys": 2.5}.items():
        if name == "Random keys":
            surveys.rekey(bench.folder / "line.su", "random")
        rounds = [
            (*map(bench.while_evicting, (sort, plain)), *map(bench.once, (read, copy(bench))))
            for _ in range(bench.runs)
        ]
        seconds, cached, reading, direct = map(statistics.median, zip(*rounds, strict=True))
        outcome = verdict(seconds <= target * min(cached, direct), f"{target}×")
        row(name, seconds, cached, seconds / cached, reading, direct, seconds / direct, outcome)

    bench.remove("o1.su", "o2.su")
    surveys.line(bench, shots=208_334, ns=4)
    seconds, memory = bench.with_memory(sort)
    table("50 million traces of 4 samples, 12.8 GB, on a disk with `--memory 1G`", "Job", "s", "Memory, MB")
    row("Sort", seconds, memory / 1e6)
