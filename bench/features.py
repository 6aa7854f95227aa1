"""The suites that time each feature on 767 MB in memory."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

import surveys
from jobs import (
    BAND_PASS,
    COLUMNS,
    MAIN,
    NMO,
    OPERATORS,
    SORT,
    STACK,
    TARGETS,
    compare,
    compare_targets,
    ours,
    su,
)
from timing import Bench, row, table, verdict


def targets(bench: Bench) -> None:
    """The jobs that have targets of their own."""
    surveys.line(bench)
    table("The main jobs", *COLUMNS)
    compare_targets(bench, "", list(TARGETS))
    bench.shell("su-split line.su halves --parts 2")
    halves = [su(NMO, f"halves/part-0000{half}.su", f"o{half + 1}.su") for half in (0, 1)]
    compare(bench, "NMO, beside SU on two halves at once", ours(NMO), " & ".join(halves) + " && wait $!", 4)
    compare(bench, "Sort, NMO and stack, from a data set", ours(STACK, "halves"), su(STACK), 12)
    bench.remove("halves")
    bench.shell(f"su-parrun line.su few.su '{SORT} | suwind key=cdp min=600 max=619'")
    velan = "suvelan nv=100 dv=25 fv=1400"
    compare(bench, "Velocity analysis of 20 CDPs", ours(velan, "few.su"), su(velan, "few.su"), 15)
    compare(bench, "`su-info`, beside `surange`", "su-info line.su", "surange <line.su", 25)
    for name in ("NMO", "Sort"):
        small_pages = replace(bench, has_huge_pages=False)
        compare(small_pages, f"{name} without huge pages", ours(MAIN[name]), su(MAIN[name]))


def operators(bench: Bench) -> None:
    """Every other built-in operator."""
    surveys.line(bench)
    table("The other operators", *COLUMNS)
    for pipeline in OPERATORS:
        compare(bench, f"`{pipeline.split()[0]}`", ours(pipeline), su(pipeline), least=3)
    bench.shell("su-parsort line.su gathers cdp offset && su-join gathers gathers.su")
    few = "suwind key=cdp min=600 max=619"
    compare(bench, "20 CDPs of a sorted set", ours(few, "gathers"), su(few, "gathers.su"), least=3)


def formats(bench: Bench) -> None:
    """SEG-Y, HDF5, and the commands that only copy, read or remove."""
    surveys.line(bench)
    bench.shell("su-join line.su o.sgy --ibm && cat o.sgy >ibm.sgy")
    bench.shell("su-split line.su line && segyhdrs <line.su")
    table("Formats, and the other commands", *COLUMNS)
    read = "segyread tape=ibm.sgy hfile=/dev/null bfile=/dev/null >o.su"
    compare(bench, "SEG-Y in, beside `segyread`", "su-split ibm.sgy o", read, 6)
    segyio = shlex.join([sys.executable, str(Path(__file__).with_name("segyio_peer.py")), "ibm.sgy", "o.su"])
    compare(bench, "SEG-Y in, beside segyio", "su-split ibm.sgy o", segyio, 3)
    compare(bench, "SEG-Y to one SU file, beside segyio", "su-join ibm.sgy o.su", segyio, 3)
    write = "segywrite tape=o.sgy <line.su"
    compare(bench, "SEG-Y out, beside `segywrite`", "su-join line.su o.sgy --ibm", write, 10)
    for name, command in {
        "`su-split`": "su-split line.su o",
        "`su-join`": "su-join line o.su",
        "HDF5 out": "su-join line o.h5",
        "`su-synth`": "su-synth o",
        "`su-info --verify`": "su-info line --verify",
        "`su-repair` of a sound set": "su-repair line",
        "`su-plot`": "su-plot line o.png",
    }.items():
        compare(bench, f"{name}, beside `cat`", command, "cat line/part-*.su >o.su")
    compare(
        bench,
        "`cp -r` and `su-rm`, beside `rm -r`",
        "cp -r line o && su-rm o",
        "cp -r line o && rm -r o",
        0.9,
    )


def interfaces(bench: Bench) -> None:
    """Launchers, pipes, outside programs and small jobs."""
    surveys.line(bench)
    launchers = {
        "2 ranks": ("mpirun -n 2", 0.15),
        "2 under `su-launch`": ("su-launch --ranks-per-host 2 --", 0.15),
        "7 ranks": ("mpirun -n 7", 0.3),
    }
    table("Under a launcher, less its start-up", "Job", "2 threads, s", *launchers)
    for name, pipeline in MAIN.items():
        starts = ["", *(start for start, _ in launchers.values())]
        alone, *times = bench.times(*(f"{start} {ours(pipeline)} --report report.json" for start in starts))
        excesses = zip((time / alone - 1 for time in times), launchers.values(), strict=True)
        row(name, alone, *(verdict(excess <= most, f"{excess:+.0%}") for excess, (_, most) in excesses))

    table("Pipes and outside programs", *COLUMNS)
    for name, pipeline in MAIN.items():
        peer = f"cat line.su | {pipeline} | cat >o.su"
        if pipeline.startswith(SORT):
            peer = f"cat line.su | {SORT} >o1.su && cat o1.su {pipeline.removeprefix(SORT)} | cat >o.su"
        compare(bench, f"{name}, pipe to pipe", f"cat line.su | su-parrun - - '{pipeline}' | cat >o.su", peer)
    pipe = "cat <line.su | cat >o.su"
    compare(bench, "`cat` in parallel, beside two `cat`s", ours("cat") + " --scope cat=trace", pipe, 0.5)
    compare(bench, "`cat` run once, beside two `cat`s", ours("cat"), pipe, 0.5)
    surveys.line(bench, shots=128)
    compare(bench, "SU's own `subfilt`, 192 MB", ours(BAND_PASS) + " --external", su(BAND_PASS), 1.8)

    surveys.line(bench, shots=4, options="--channels 40")
    table("A 1 MB job", "Job", "parsu, ms", "SU, ms", "Target")
    for name, (pipeline, _) in TARGETS.items():
        mine, peers = replace(bench, runs=21).times(ours(pipeline), su(pipeline))
        row(name, 1e3 * mine, 1e3 * peers, verdict(mine <= peers + 0.01, "SU + 10 ms"))


def shapes(bench: Bench) -> None:
    """Other trace lengths, the other byte order, and other patterns of keys."""
    table("Other shapes of data", *COLUMNS)
    for ns in (250, 8000, 1500):
        surveys.line(bench, shots=512 * 1560 // (ns + 60), ns=ns)
        if ns != 1500:
            compare_targets(bench, f"{ns} samples: ", list(TARGETS))
        bench.shell("su-join line.su - --out-order big >big.su")
        compare_targets(bench, f"{ns} samples, big-endian: ", list(MAIN), "big.su")
    bench.remove("big.su")
    for pattern in ("sorted", "reversed", "random", "skewed"):
        surveys.rekey(bench.folder / "line.su", pattern)
        compare_targets(bench, f"{pattern.title()} keys: ", ["Sort"])
    surveys.rekey(bench.folder / "line.su", "3-D")
    compare_targets(bench, "3-D: ", list(MAIN))
