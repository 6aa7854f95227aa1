"""What a seed stands for: a job, how it is protected, and what goes wrong when."""

import random
from dataclasses import dataclass

HOSTS = ("node1", "node2", "node3", "node4")
SURVEY = ("--shots", "80", "--channels", "50", "--ns", "200")
# `slow` is an outside program that passes its traces on after a nap.
PIPELINES = {
    "nmo": "sunmo vnmo=2000 | slow",
    "sort": "susort cdp offset",
    "stack": "slow | suwind key=offset min=200 | susort cdp offset | sustack | slow",
}
# Roughly how long each takes with no copies to make.
SECONDS = {"nmo": 1.0, "sort": 0.7, "stack": 2.5}

KINDS = ("kill-rank", "stop-rank", "kill-host", "kill-host", "cut", "fill", "flip-input", "flip-work")
# The steps of a commit that can be seen from outside, in order.
COMMIT_STEPS = ("published", "manifest", "prepared", "renamed")


def pipeline(job: str) -> list[str]:
    """The arguments of su-parrun after IN and OUT."""
    return [PIPELINES[job]] + ["--scope", "slow=trace", "--program-order", "little"] * (
        "slow" in PIPELINES[job]
    )


@dataclass(frozen=True)
class Fault:
    """Something that happens to a host, `delay` seconds after a moment of the job."""

    kind: str
    host: str
    moment: str
    delay: float
    # How long a rank stays stopped, or a link cut.
    lasts: float

    def __str__(self) -> str:
        return f"{self.kind} {self.host} at {self.moment}+{self.delay:.1f}"


@dataclass(frozen=True)
class Scenario:
    """One run."""

    job: str
    output: str
    is_node_local: bool
    replaces: bool
    copies: int
    checkpoint: str | None
    ranks_per_host: int
    faults: tuple[Fault, ...]

    def __str__(self) -> str:
        words = [self.job, f"to {self.output}", f"copies {self.copies}"]
        words += [f"checkpoint {self.checkpoint}"] * bool(self.checkpoint)
        words += ["plain folder"] * (not self.is_node_local) + ["forced"] * self.replaces
        words += [f"{self.ranks_per_host} ranks a host"] * (self.ranks_per_host > 1)
        return f"{', '.join(words)}: {'; '.join(map(str, self.faults))}"


def scenario(seed: int) -> Scenario:
    """The same for a seed everywhere. Where in the job a delay ends depends on the machine."""
    dice = random.Random(seed)
    is_node_local = dice.random() < 0.9
    copies, checkpoint = dice.choice([(2, None), (2, None), (3, None), (1, "any"), (1, "any"), (1, None)])
    if not is_node_local:
        copies, checkpoint = 1, None

    job = dice.choice(list(PIPELINES))

    def fault(host: str, moment: str, kinds: tuple[str, ...]) -> Fault:
        longest = {
            "launch": 0.6,
            "work": SECONDS[job] + (checkpoint is not None) + (copies - 1) / 2,
            "relaunch": 0.6,
            "recovery": 0.8,
        }.get(moment, 0.0)
        return Fault(dice.choice(kinds), host, moment, dice.uniform(0, longest), dice.uniform(0.5, 8))

    kinds = KINDS if is_node_local else KINDS[:5]
    # Rank 0 runs on the first host, and has more to lose than the others.
    first = dice.choice((HOSTS[0], *HOSTS))
    second = dice.choice([host for host in HOSTS if host != first])
    moment = dice.choice(["launch", "work", "work", "work", "work", "commit", "commit"])
    faults = [fault(first, dice.choice(COMMIT_STEPS) if moment == "commit" else moment, kinds)]
    more = dice.random()
    if more < 0.12:
        faults = [fault(first, faults[0].moment, ("kill-host",)), fault(second, "once", ("kill-host",))]
    elif more < 0.4:
        faults = [
            fault(first, "work", KINDS[:5]),
            fault(second, dice.choice(["relaunch", "recovery"]), kinds),
        ]

    return Scenario(
        job=job,
        output=dice.choice(["out", "out", "out", "out.su"]),
        is_node_local=is_node_local,
        replaces=dice.random() < 0.15,
        copies=copies,
        checkpoint=checkpoint and dice.choice(["task", "job", "keep"]),
        ranks_per_host=2 if dice.random() < 0.12 else 1,
        faults=tuple(faults),
    )
