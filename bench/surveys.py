"""The inputs that are timed."""

from pathlib import Path

import numpy as np
from timing import Bench

VELOCITIES = """cdp=600,1200
tnmo=0,1.2,1.8,2.4,2.9,3.6,4.0,4.3 vnmo=1500,1500,1630,1770,1925,2080,2350,2280
tnmo=0,0.7,1.4,2.06,2.46,3.37,3.88,4.07 vnmo=1500,1500,1650,1800,1950,2150,2300,2350
"""
CDP, OFFSET, HEADER_WORDS = 5, 9, 60
"""Where these keys lie in a header, and its length, in 32-bit words."""


def line(bench: Bench, name: str = "line.su", shots: int = 512, ns: int = 1500, options: str = "") -> None:
    """A 2-D line in shot order. The default is 767 MB."""
    (bench.folder / "v.par").write_text(VELOCITIES)
    # Through a stream, so that it lies in memory as any other program would have left it.
    bench.shell(f"su-synth - --shots {shots} --ns {ns} {options} >{name}")


def rekey(path: Path, pattern: str, ns: int = 1500) -> None:
    """Gives a little-endian line other CDPs and offsets."""
    words = np.memmap(path, "<i4", "r+")
    traces = words.reshape(-1, HEADER_WORDS + ns)
    count, random = len(traces), np.random.default_rng(1)
    place = np.arange(count)
    if pattern == "3-D":
        # Shots on a grid, each into a patch of 12 lines of 20 receivers that are not quite in place.
        shot, channel = np.divmod(place, 240)
        x = (channel % 20 - 9.5) * 200 + random.normal(0, 30, count)
        y = (channel // 20 - 5.5) * 300 + random.normal(0, 30, count)
        inline, crossline = (shot // 32 * 300 + y / 2) // 150, (shot % 32 * 200 + x / 2) // 100
        traces[:, CDP] = (inline - inline.min()) * 100 + crossline - crossline.min()
        traces[:, OFFSET] = np.hypot(x, y)
    else:
        traces[:, CDP] = {
            "sorted": place // 240,
            "reversed": (count - 1 - place) // 240,
            "random": random.integers(0, count // 100, count),
            "skewed": np.minimum(random.zipf(1.5, count), 2000),
        }[pattern]
    words.flush()
