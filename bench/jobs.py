"""The jobs that are timed, as parsu, SU and a plain copy would run them."""

import shlex

from timing import Bench, row, verdict

NMO, SORT = "sunmo par=v.par", "susort cdp offset"
STACK = f"{SORT} | {NMO} | sustack"
MAIN = {"NMO": NMO, "Sort": SORT, "Sort, NMO and stack": STACK}
FLOW = f"sugain tpow=2 | sufilter f=5,10,60,80 | {STACK}"
BAND_PASS = "subfilt fstoplo=5 fpasslo=10 fpasshi=50 fstophi=70"
TARGETS = {
    "NMO": (NMO, 8),
    "Sort": (SORT, 3.5),
    "Sort, NMO and stack": (STACK, 12),
    "Gain, filter, sort, NMO and stack": (FLOW, 10),
    "Filter": ("sufilter f=5,10,60,80", 5),
    "AGC": ("sugain agc=1 wagc=0.5", 40),
    "Deconvolution": ("supef maxlag=0.2", 20),
}
"""Each job's pipeline, and how many times sooner than SU it is to end."""
OPERATORS = [
    "suwind key=offset max=3000",
    "sushw key=cdpt a=1 b=1 j=240",
    "suchw key1=cdp key2=gx key3=sx b=1 c=1 d=25",
    "sukill key=tracf a=5",
    "segyclean",
    "sugain tpow=2",
    "sumute key=offset xmute=100,6075 tmute=0.2,4 ntaper=10",
    BAND_PASS,
    "sustatic hdrs=1",
    "suresamp rf=0.5",
    "sustack key=fldr",
]
COLUMNS = ("Job", "parsu, s", "Peer, s", "Peer ÷ parsu", "parsu ÷ copy", "Target")


def ours(pipeline: str, source: str = "line.su") -> str:
    return f"su-parrun {source} o {shlex.quote(pipeline)}"


def su(pipeline: str, source: str = "line.su", output: str = "o.su") -> str:
    """The pipeline in SU, whose sort needs a file on one side."""
    before, sort, after = pipeline.partition(f"| {SORT}")
    if sort:
        return f"{su(before, source, 'o1.su')} && {su(SORT + after, 'o1.su', output)}"
    first, bar, rest = pipeline.partition("|")
    return f"{first} <{source} {bar}{rest} >{output}"


def halves(bench: Bench, *operands: str) -> str:
    """Two `dd`s at once, each on half of the line and with its own further operands."""
    half = (bench.folder / "line.su").stat().st_size // 2 >> 20 << 20
    blocks = "bs=8M iflag=direct" if bench.is_cold else "bs=256K"
    dd = f"dd if=line.su {blocks} iflag=skip_bytes,count_bytes"
    return f"{dd} count={half} {operands[0]} & {dd} skip={half} {operands[1]} && wait $!"


def copy(bench: Bench) -> str:
    """The quickest plain copy on two cores: each half into a file of its own, and on a disk, past the cache."""
    flags = "oflag=direct conv=fsync" if bench.is_cold else ""
    return halves(bench, f"of=o1.su {flags}", f"of=o2.su {flags}")


def compare(
    bench: Bench, name: str, mine: str, peer: str, target: float | None = None, least: float = 2
) -> None:
    """One row. Without a target, `least` times the peer will do, and so will 1.3 times a copy."""
    seconds, peers, copying = bench.times(mine, peer, copy(bench))
    if target:
        outcome = verdict(peers / seconds >= target, f"{target}×")
    else:
        outcome = verdict(peers / seconds >= least or seconds <= 1.3 * copying, f"{least}× or copy")
    row(name, seconds, peers, peers / seconds, seconds / copying, outcome)


def compare_targets(bench: Bench, prefix: str, names: list[str], source: str = "line.su") -> None:
    """A row for each of these jobs. SU reads the little-endian line, whatever parsu's `source` is."""
    for name in names:
        pipeline, target = TARGETS[name]
        compare(bench, prefix + name, ours(pipeline, source), su(pipeline), target)
