"""The suite that runs inside scripts/test-cluster: the paper's experiments, and what safety costs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import surveys
from timing import Bench, row, table, verdict

LINE_BYTES = 512 * 240 * 6240


def sent() -> list[int]:
    """The bytes that each host's interface has sent."""
    hosts = os.environ["CLUSTER_HOSTS"].split(",")
    return [int(subprocess.check_output(["cluster", "sent", host])) for host in hosts]


def measure(bench: Bench, hosts: int, command: str) -> tuple[float, list[int]]:
    """The median seconds without start-up, and what each host sent in that run."""
    mpirun, runs = f"mpirun -n {hosts} --map-by node", []
    for _ in range(bench.runs + 1):
        before = sent()
        seconds = bench.once(f"{mpirun} {command} --report report.json")
        runs.append((seconds, [now - then for now, then in zip(sent(), before, strict=True)]))
        bench.shell(f"{mpirun} su-rm o")
    return sorted(runs[1:])[bench.runs // 2]


def main(bench: Bench) -> None:
    surveys.line(bench)
    nmo, sort = "su-parrun in o 'sunmo par=v.par'", "su-parsort in o cdp offset"
    jobs = {
        "NMO": nmo,
        "NMO, round-robin": f"{nmo} --scheduler round-robin",
        "Sort": sort,
        "Sort, reversing": "su-parsort in o -tracl",
        "NMO, journal on": f"{nmo} --resume",
        "NMO, 2 copies": f"{nmo} --copies 2",
        "NMO, checkpoint": f"{nmo} --checkpoint",
    }
    table("Hosts with private disks and 1 Gbit links", "Job", "Hosts", "s", "Sent, % of the data")
    for hosts in (1, 2, 7):
        mpirun = f"mpirun -n {hosts} --map-by node"
        bench.shell(f'{mpirun} su-split line.su in --store "$CLUSTER_DISK"')
        for name in jobs if hosts == 7 else ("NMO", "Sort"):
            seconds, bytes_sent = measure(bench, hosts, jobs[name])
            row(name, str(hosts), seconds, 100 * sum(bytes_sent) / LINE_BYTES)
        bench.shell(f"{mpirun} su-rm in")

    surveys.rekey(bench.folder / "line.su", "random")
    bench.shell('mpirun -n 7 --map-by node su-split line.su in --store "$CLUSTER_DISK"')
    for host in os.environ["CLUSTER_HOSTS"].split(","):
        bench.shell(f"cluster rate {host} 250mbit")
    seconds, bytes_sent = measure(bench, 7, sort)
    busy = sum(bytes_sent) / 7 / (250e6 / 8) / seconds
    name = f"Sort, random keys, 250 Mbit links: {busy:.0%} busy ({verdict(busy >= 0.8, '80%')})"
    row(name, "7", seconds, 100 * sum(bytes_sent) / LINE_BYTES)
    shutil.rmtree(bench.folder / "in")


if __name__ == "__main__":
    main(Bench(Path(sys.argv[1]), int(sys.argv[2])))
