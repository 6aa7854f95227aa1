"""SEG-Y to SU with segyio, as quickly as its interface allows: segyio_peer.py IN OUT."""

import sys

import numpy as np
import segyio  # type: ignore[import-untyped]

BLOCK = 512

with segyio.open(sys.argv[1], ignore_geometry=True) as source, open(sys.argv[2], "wb") as output:
    # Its header interface is far slower than taking the bytes from a map of the file.
    records = np.memmap(sys.argv[1], "u1", "r", 3600).reshape(source.tracecount, -1)
    for first in range(0, source.tracecount, BLOCK):
        samples = source.trace.raw[first : first + BLOCK].astype(">f4")
        output.write(np.hstack([records[first : first + BLOCK, :240], samples.view("u1")]).data)
