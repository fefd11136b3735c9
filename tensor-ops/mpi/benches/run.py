#!/usr/bin/env python3
"""Times a lookup and a training step on 2 processes of one thread, beside torch.distributed.

It also measures one rank against the local call, a rank's memory, and the bytes that it sends.
Start it with a Python that has torch. Everything stays on this machine.
"""

import argparse
import json
import math
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from workloads import WORKLOADS, Workload

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
START, END = "<!-- report: cluster -->\n", "<!-- end -->\n"
STEPS = {"lookup": "Lookup", "train": "Training"}

Figures = dict[str, Any]


class Outcome(NamedTuple):
    workload: Workload
    shared_memory: Figures
    tcp: Figures
    gloo: Figures
    alone: Figures

    @property
    def name(self) -> str:
        return f"{self.workload.bags:,} x {self.workload.bag_len}"


def output_of(command: list[Any], **environment: str) -> str:
    words, merged = [str(word) for word in command], os.environ | environment
    return subprocess.check_output(words, env=merged, text=True)


def build() -> str:
    target = os.environ.get("CARGO_TARGET_DIR", ROOT / "target")
    cargo = ["cargo", "build", "--release", "--bench", "steps", "--message-format=json"]
    lines = output_of(
        [*cargo, "--manifest-path", HERE.parent / "Cargo.toml", "--target-dir", target]
    )
    return str(
        next(filter(None, (json.loads(line).get("executable") for line in lines.splitlines())))
    )


def ours(program: str, ranks: int, transport: str, workload: Workload, seconds: float) -> Figures:
    command = [
        "mpirun",
        "-n",
        str(ranks),
        "--allow-run-as-root",
        "--oversubscribe",
        "--bind-to",
        "none",
    ]
    settings = {"pml": "ob1", "btl": f"self,{transport}", "mpi_yield_when_idle": "1"}
    for name, value in (
        settings | {"btl_tcp_if_include": "lo", "oob_tcp_if_include": "lo"}
    ).items():
        command += ["--mca", name, value]
    return dict(json.loads(output_of([*command, program, *workload, seconds])))


def gloo(workload: Workload, seconds: float) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        script = [sys.executable, str(HERE / "on_gloo.py"), f"{folder}/store"]
        rest = ["2", str(WORKLOADS.index(workload)), str(seconds)]
        with subprocess.Popen([*script, "1", *rest], env=environment) as second:
            try:
                first = subprocess.check_output([*script, "0", *rest], env=environment, text=True)
            finally:
                second.kill()
    return dict(json.loads(first.splitlines()[-1]))


def measure(program: str, workload: Workload, seconds: float) -> Outcome:
    print(f"timing {workload}", file=sys.stderr)
    shared_memory, tcp = (ours(program, 2, way, workload, seconds) for way in ["vader", "tcp"])
    peer, alone = gloo(workload, seconds), ours(program, 1, "vader", workload, seconds)
    for figures in [shared_memory, tcp]:
        pairs = zip(figures["totals"], peer["totals"], strict=True)
        if not all(math.isclose(own, other, rel_tol=1e-6) for own, other in pairs):
            sys.exit(f"the results differ: {figures['totals']} and gloo's {peer['totals']}")
        due = workload.traffic(2, figures["distinct"])
        if not math.isclose(figures["sent"], due, rel_tol=0.01):
            sys.exit(f"{figures['sent']} bytes were sent, where the formula has {due}")
    return Outcome(workload, shared_memory, tcp, peer, alone)


def table(title: str, heading: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in [heading, *rows]]
    return f"\n{title}\n\n{lines[0]}{'|---' * len(heading)}|\n{''.join(lines[1:])}"


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms" if seconds >= 0.1 else f"{seconds * 1000:#.3g} ms"


def mb(size: float) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e8 else f"{size / 1e6:,.2f} MB"


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def speed(outcomes: list[Outcome]) -> str:
    rows = []
    for outcome in outcomes:
        for key, step in STEPS.items():
            peer, (one_rank, local) = outcome.gloo[key][0], outcome.alone[key]
            own = [figures[key][0] for figures in [outcome.shared_memory, outcome.tcp]]
            cells = [f"{ms(time)} ({peer / time:.1f} times)" for time in own]
            rows.append([outcome.name, step, ms(peer), *cells, f"{one_rank / local:.2f}"])
    mpi = output_of(["mpirun", "--version"]).splitlines()[0].split()[-1]
    title = (
        f"Median times on 2 processes of one thread, on {os.cpu_count()} cores of {processor()}, "
        f"with Open MPI {mpi}\nand torch {outcomes[0].gloo['version']}. "
        "The last column is the time of one rank alone over that of the local call."
    )
    heading = ["Bags x ids", "Step", "gloo (TCP)", "Ours, shared memory", "Ours, TCP", "Alone"]
    return table(title, heading, rows)


def resources(outcomes: list[Outcome]) -> str:
    rows = []
    for outcome in outcomes:
        workload, figures = outcome.workload, outcome.shared_memory
        # A rank has half of the table, and as much again of Adagrad's state.
        held, batch = workload.rows * workload.row_bytes, workload.ids * workload.row_bytes
        rows.append(
            [
                outcome.name,
                f"{workload.rows:,} x {workload.width}",
                f"{figures['distinct'] / workload.ids:.0%}",
                mb(figures["sent"]),
                mb(workload.traffic(2, figures["distinct"])),
                mb(held),
                f"{mb(figures['peak'] - held)} ({(figures['peak'] - held) / batch:.1f} batches)",
            ]
        )
    title = "A rank's traffic and peak memory in training. A batch is a row for each of its ids."
    heading = ["Bags x ids", "Table", "Distinct", "Sent", "Formula", "Shard and state", "The rest"]
    return table(title, heading, rows)


def projection(outcome: Outcome) -> str:
    rows = []
    for ranks in [2, 16, 64]:
        sent = outcome.workload.traffic(ranks, outcome.shared_memory["distinct"])
        rows.append([str(ranks), mb(sent), ms(sent * 8 / 10e9), ms(sent * 8 / 100e9)])
    title = (
        f"**A projection** of the {outcome.name} training step, by the formula. "
        "Nothing has run on more than one machine. The time\non the wire adds to a rank's "
        f"own work, which was at most {ms(outcome.shared_memory['train'][0])} on one thread."
    )
    return table(title, ["Machines", "Sent by each", "At 10 Gbit/s", "At 100 Gbit/s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2.0, help="to time each step for")
    parser.add_argument("--publish", action="store_true", help="write to docs/cluster.md")
    arguments = parser.parse_args()
    program = build()
    outcomes = [measure(program, workload, arguments.seconds) for workload in WORKLOADS]
    report = speed(outcomes) + resources(outcomes) + projection(outcomes[-1])
    print(report)
    if arguments.publish:
        page = ROOT / "docs/cluster.md"
        before, rest = page.read_text().split(START)
        page.write_text(f"{before}{START}{report}\n{END}{rest.split(END, 1)[1]}")


if __name__ == "__main__":
    main()
