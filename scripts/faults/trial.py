"""trial.py SEED TIMEOUT REFERENCES: one fault run, in an empty folder on a test cluster's login host.

Prints its outcome as JSON. What the commands said is in the file `log`.
"""

import json
import random
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import hosts
from saboteur import Saboteur
from scenario import HOSTS, SURVEY, pipeline, scenario

LOG = Path("log")
# A job that takes this many seconds has hung.
PATIENCE = 240
TOO_MUCH_LOST = re.compile(r"fragment \d+ \(traces \d+-\d+\)|does not match its checksum")


def manifest(dataset: str) -> dict[str, Any]:
    """A data set's manifest."""
    return dict(json.loads(Path(dataset, "manifest.json").read_text()))


class Trial:
    """A scenario, run and judged."""

    def __init__(self, seed: int, timeout: str, references: Path) -> None:
        self.plan, self.dice = scenario(seed), random.Random(seed)
        self.expected = (references / f"{self.plan.job}.su").read_bytes()
        self.alive = list(HOSTS)
        plan = self.plan
        self.job = ["su-parrun", "line", plan.output, *pipeline(plan.job)]
        self.job += ["--timeout", timeout, "--mtbf", "2", "--threads", "1"] + ["--force"] * plan.replaces
        self.job += ["--checkpoint", "--replica-life", plan.checkpoint] if plan.checkpoint else []

        place = ["--store", hosts.store(), "--copies", str(plan.copies)] * plan.is_node_local
        self.must("su-synth", "line", *SURVEY, *place)
        if plan.replaces:
            self.must("su-synth", plan.output, "--shots", "1", *place[: 2 * (plan.output == "out")])
        self.saboteur = Saboteur(plan, self.dice)
        self.replaced = manifest("out")["id"] if Path("out").exists() else None

    def start(self, *command: str, ranks: int = 1) -> subprocess.Popen[bytes]:
        """Starts a command on the hosts that are alive."""
        words = ["su-launch", "--hosts", ",".join(self.alive), "--ranks-per-host", str(ranks), "--", *command]
        with LOG.open("a", buffering=1) as log:
            print("+", *command, file=log)
            return subprocess.Popen(words, stdout=log, stderr=log)

    def must(self, *command: str) -> None:
        """Runs a command that has no reason to fail."""
        lost = ["--lost", ",".join(sorted(set(HOSTS) - set(self.alive)))] * (len(self.alive) < len(HOSTS))
        assert self.start(*command, *lost).wait(PATIENCE) == 0, f"{command[0]} failed"

    def run(self) -> str:
        """Returns the outcome, if it is an acceptable one."""
        job = self.start(*self.job, ranks=self.plan.ranks_per_host)
        self.saboteur.run(job, LOG, PATIENCE)
        said = LOG.read_text(errors="replace")
        self.alive = [host for host in HOSTS if host not in self.saboteur.killed]
        for host in self.alive if "fill" in self.saboteur.struck else []:
            hosts.control("unfill", host)

        if self.saboteur.output_inode() == self.saboteur.old_output:
            assert job.returncode == 1, f"there is no new output, and the exit code is {job.returncode}"
            outcome = self.judge_refusal(said)
        else:
            outcome = self.judge_output(job.returncode)
        left_out = {host for names in re.findall(r"without (\S+)", said) for host in names.split(",")}
        self.check_litter(left_out.intersection(self.alive))
        return outcome

    def judge_refusal(self, said: str) -> str:
        """A refusal must be clear and justified, and what it keeps must be of use or removable."""
        saboteur = self.saboteur
        gone = saboteur.killed | saboteur.cut
        is_lost = any(
            all(host in gone or (host, number) in saboteur.flipped_input for host in holders)
            for number, holders in enumerate(saboteur.holders)
        )
        # Once their tasks are done, such copies give way to two of the tasks' output.
        is_lost |= self.plan.checkpoint == "task" and len(gone) + len(saboteur.flipped) > 1
        assert is_lost, "refused, although a copy of everything is left"
        assert TOO_MUCH_LOST.search(said), "the refusal does not say what is lost"
        assert saboteur.partial.exists() == ("is kept in" in said), "kept work and the message disagree"
        if not saboteur.killed and not saboteur.flipped:
            self.must(*self.job)
            self.judge_output(0)
            return "refused while cut off, then resumed"
        if saboteur.partial.exists():
            self.must("su-rm", str(saboteur.partial))
        return "refused: too much lost"

    def judge_output(self, code: int) -> str:
        """Every copy that no fault touched must have the bytes of a clean run."""
        if self.plan.output == "out.su" or not self.plan.is_node_local:
            files = sorted(Path("out").glob("part-*.su")) or [Path("out.su")]
            assert b"".join(file.read_bytes() for file in files) == self.expected, "wrong bytes"
            assert code == 0, f"the output is there, but the exit code is {code}"
            return "right bytes"

        out, start, is_whole, spared = manifest("out"), 0, True, []
        for number, fragment in enumerate(out["fragments"]):
            end, sound = start + fragment["traces"] * (240 + 4 * out["content"]["ns"]), 0
            for host in (copy["host"] for copy in fragment["copies"]):
                if host in self.saboteur.killed:
                    assert host in self.saboteur.killed_in_commit, f"a copy is listed on {host}, long dead"
                    continue
                name = f"parsu-{out['id']}/part-{number:05}.su"
                path = hosts.store_of(host) / name
                if (host, path.stat().st_ino) not in self.saboteur.flipped:
                    assert path.read_bytes() == self.expected[start:end], f"wrong bytes in {host}:{name}"
                    spared.append(f"{host}:{hosts.store()}/{name}")
                    sound += 1
            start, is_whole = end, is_whole and sound > 0
        assert start == len(self.expected), "wrong number of traces"

        verdict = self.start("su-info", "out", "--verify", "--hosts").wait(PATIENCE)
        report = LOG.read_text(errors="replace").rpartition("+ su-info")[2]
        assert not any(name in report for name in spared), "a copy with the right bytes does not verify"
        if is_whole:
            assert code == 0 or self.saboteur.cut, f"the output is whole, but the exit code is {code}"
            return "right bytes"
        assert verdict != 0, "--verify misses the damage"
        return "right bytes written, last copy then destroyed"

    def check_litter(self, returned: set[str]) -> None:
        """Hosts hold what the manifests list and nothing else: those that were left out, after su-repair."""
        datasets = [name for name in ("line", "out") if Path(name).exists()]
        assert set(hosts.names(Path())) <= {"line", self.plan.output, "log"}, f"litter: {hosts.names(Path())}"
        if not self.plan.is_node_local:
            for name in datasets:
                assert len(hosts.names(Path(name))) == 2 * len(manifest(name)["fragments"]) + 1, (
                    f"litter in {name}"
                )
            return
        self.check_hosts(set(self.alive) - returned, datasets)
        if returned:
            for name in datasets:
                # This fails where too much was lost, but it has cleared up by then.
                self.start("su-repair", name).wait(PATIENCE)
            self.check_hosts(returned, datasets)

    def check_hosts(self, which: set[str], datasets: list[str]) -> None:
        """Compares the hosts' disks with the manifests."""
        said = LOG.read_text(errors="replace")
        for host in which:
            listed = set()
            for found in map(manifest, datasets):
                for number, fragment in enumerate(found["fragments"]):
                    if any(copy["host"] == host for copy in fragment["copies"]):
                        files = ("", "/owner.json", f"/part-{number:05}.su", f"/part-{number:05}.idx")
                        listed |= {f"parsu-{found['id']}{file}" for file in files}
            store = hosts.store_of(host)
            litter = {str(path.relative_to(store)) for path in store.rglob("*")} - listed
            if re.search(rf"parsu-{self.replaced} stays on \S*{host}", said):
                litter = {name for name in litter if not name.startswith(f"parsu-{self.replaced}")}
            assert not litter, f"litter on {host}: {sorted(litter)}"


def main() -> None:
    """Runs the trial that the arguments name."""
    result: dict[str, Any]
    try:
        trial = Trial(int(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
        result = {
            "outcome": trial.run(),
            "struck": trial.saboteur.struck,
            "recoveries": trial.saboteur.recoveries,
        }
    except (AssertionError, subprocess.TimeoutExpired) as error:
        result = {"failure": str(error)}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
