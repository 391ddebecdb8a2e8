"""Time dlmc beside PyTorch, TensorFlow, JAX and ONNX Runtime, in alternating rounds, and print the ratios."""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import contestants
import nets
from contestants import Contestant, Failure, Work

# The geometric mean is over these.
HEADLINE = ["cifar10", "mnist", "mlp", "resnet20", "alexnet"]
QUICK = ["cifar10", "mnist", "mlp"]
# A peer that is this much slower than the best after a round takes no further part.
OUT_OF_THE_RUNNING = 1.5


@dataclass(frozen=True)
class Section:
    title: str
    nets: list[str]
    works: Callable[[str, str], list[Work]]  # of a network and a precision
    precisions: tuple[str, ...] = ("f32",)
    with_blas: bool = False  # also times `--target blas`, the baseline for dlmc's own kernels
    on_gpu: bool = False


def usual(net: str, precision: str, **changes: Any) -> list[Work]:
    return [Work(net, nets.NETS[net].batch, precision, **changes)]


SECTIONS = {
    "train": Section("Training step", [*nets.SHIPPED], usual, ("f32", "bf16"), with_blas=True),
    "odd": Section("Training step, odd sizes", [*nets.ODD], usual),
    "batch": Section(
        "Training step, other batches", ["cifar10"], lambda net, _: [Work(net, 16), Work(net, 1024)]
    ),
    "avx2": Section(
        "Training step, both sides held to AVX2", ["cifar10"], lambda *key: usual(*key, avx2=True)
    ),
    "inference": Section(
        "Inference", [*nets.SHIPPED], lambda net, _: [Work(net, batch, inference=True) for batch in (1, 128)]
    ),
    "memory": Section("Peak memory of training", [*nets.SHIPPED], lambda *key: usual(*key, memory=True)),
    "gpu": Section("Training step on a GPU", HEADLINE, usual, ("bf16", "tf32", "f32"), on_gpu=True),
}


@dataclass
class Row:
    work: Work
    ours: float  # ms, or MB
    theirs: float
    peer: str
    ratios: list[float]  # of each round
    gflops: float  # had every product been done directly
    peak_gflops: float | None  # of a CPU
    blas: float | None  # ms, always in f32
    device: str

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def check_same_network(work: Work, totals: dict[str, Any], peers: list[Contestant]) -> None:
    for peer in peers:
        result = peer.results[0]
        if result["parameters"] != totals["parameters"]:
            raise Failure(
                f"dlmc has {totals['parameters']} parameters and {result['peer']} {result['parameters']}"
            )
    if round(totals["forward_flops"]) != work.flops:
        raise Failure(
            f"a forward pass is {totals['forward_flops']:.0f} FLOPs in dlmc and {work.flops} in the peers"
        )


@dataclass
class Race:
    work: Work
    dlmc: Contestant
    totals: dict[str, Any]
    baselines: list[Contestant]
    peers: list[Contestant]
    meters: list[Path]


def prepare(work: Work, with_blas: bool, options: argparse.Namespace, folder: Path) -> Race:
    peers = contestants.peers(work, folder, options.every_mode)
    waiting = peers if options.together and not work.memory else []
    for peer in waiting:
        peer.start()
    dlmc, totals = contestants.ours(work, options.dlmc, folder)
    baselines = [contestants.ours(work, options.dlmc, folder, blas=True)[0]] if with_blas else []
    meters = [contestants.peak_meter(work, options.cc, folder)] if work.device == "cpu" else []
    if work.device != "cpu":  # the driver builds the kernels now
        contestants.execute([*dlmc.command, "--seconds", "0.01"])
    for peer in waiting:
        peer.answer()
    return Race(work, dlmc, totals, baselines, peers, meters)


def measure(race: Race, options: argparse.Namespace) -> Row:
    work, dlmc, totals, baselines, peers = race.work, race.dlmc, race.totals, race.baselines, race.peers
    key = "peak_mb" if work.memory else "step_ms"

    def figure(contestant: Contestant) -> float:
        return float(statistics.median(result[key] for result in contestant.results))

    peaks: list[float] = []
    for turn in range(1 if work.memory else options.rounds):
        peaks += [float(contestants.execute([meter])) for meter in race.meters]
        for contestant in [dlmc, *baselines, *peers][:: -1 if turn % 2 else 1]:
            contestant.run(1 if work.memory else options.seconds, work.memory)
        check_same_network(work, totals, peers)
        peers.sort(key=figure)
        peers = [peer for peer in peers if figure(peer) <= OUT_OF_THE_RUNNING * figure(peers[0])]
    best = peers[0]
    ratios = [theirs[key] / ours[key] for ours, theirs in zip(dlmc.results, best.results, strict=True)]
    milliseconds = statistics.median(result["step_ms"] for result in dlmc.results)
    gflops = totals["forward_flops" if work.inference else "step_flops"] / milliseconds / 1e6
    blas = figure(baselines[0]) if baselines else None
    peak = max(peaks, default=None)
    return Row(
        work,
        figure(dlmc),
        figure(best),
        best.results[0]["peer"],
        ratios,
        gflops,
        peak,
        blas,
        dlmc.results[0]["device"],
    )


def three_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}"


def cells(row: Row) -> dict[str, str]:
    unit = "MB" if row.work.memory else "ms"
    shown = {
        "Network": row.work.net,
        "Batch": str(row.work.batch),
        "Precision": row.work.precision,
        f"dlmc, {unit}": three_digits(row.ours),
        f"Best peer, {unit}": three_digits(row.theirs),
        "Peer": row.peer,
        "Ratio": f"{row.ratio:.2f}",
    }
    speed = {"Range of rounds": f"{min(row.ratios):.2f} to {max(row.ratios):.2f}"}
    if row.peak_gflops is None:
        speed["Device"] = row.device
    else:
        speed["Peak, GFLOP/s"] = f"{row.peak_gflops:.0f}"
        speed["Direct FLOPs, share of peak"] = f"{row.gflops / row.peak_gflops:.0%}"
    if row.blas is not None:
        speed["dlmc with OpenBLAS in f32, ms"] = three_digits(row.blas)
    return shown if row.work.memory else shown | speed


def print_cells(texts: list[str]) -> None:
    print("|", " | ".join(texts), "|", flush=True)


def print_means(rows: list[Row]) -> None:
    for precision in dict.fromkeys(row.work.precision for row in rows):
        ratios = [row.ratio for row in rows if row.work.precision == precision and row.work.net in HEADLINE]
        if len(ratios) == len(HEADLINE):
            mean = statistics.geometric_mean(ratios)
            print(f"\nGeometric mean over {', '.join(HEADLINE)} in {precision}: {mean:.2f}")


def prepare_all(
    works: list[Work], with_blas: bool, options: argparse.Namespace, folder: Path
) -> list[Callable[[], Race]]:
    """Each is prepared when it is called, unless all were to be at once."""
    races = [partial(prepare, work, with_blas, options, Path(tempfile.mkdtemp(dir=folder))) for work in works]
    if not options.together or not works:
        return [*races]
    with ThreadPoolExecutor(len(works)) as pool:
        return [pool.submit(race).result for race in races]


def run_section(section: Section, options: argparse.Namespace, folder: Path) -> list[Row | None]:
    """None stands for work that got no ratio."""
    names = [name for name in section.nets if not options.nets or name in options.nets]
    precisions = [name for name in section.precisions if not options.precisions or name in options.precisions]
    works = [work for precision in precisions for name in names for work in section.works(name, precision)]
    if section.on_gpu:
        works = [replace(work, device=options.gpu) for work in works]
    # Peers for a GPU must match its driver.
    own_python = options.own_python or (section.on_gpu and options.gpu.startswith("gpu"))
    works = [replace(work, own_python=own_python) for work in works]
    if works:
        print(f"\n## {section.title}\n", flush=True)
    rows: list[Row | None] = []
    with_blas = section.with_blas and not options.no_blas
    for work, race in zip(works, prepare_all(works, with_blas, options, folder), strict=True):
        try:
            row = measure(race(), options)
        except Failure as failure:
            print(
                f"No ratio for {work.net} at batch {work.batch} in {work.precision}: {failure}",
                file=sys.stderr,
            )
            rows.append(None)
            continue
        if not any(rows):
            print_cells([*cells(row)])
            print_cells(["---"] * len(cells(row)))
        print_cells([*cells(row).values()])
        rows.append(row)
    if section is SECTIONS["train"] or section.on_gpu:
        print_means([row for row in rows if row])
    return rows


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dlmc", type=Path, default=contestants.HERE.parent / "build/bin/dlmc")
    parser.add_argument("--cc", default="clang", help="compiles the meter of the peak")
    on_cpu = [name for name, section in SECTIONS.items() if not section.on_gpu]
    parser.add_argument(
        "--sections", nargs="+", choices=SECTIONS, default=on_cpu, help="by default all but gpu"
    )
    parser.add_argument(
        "--gpu",
        default="gpu",
        metavar="DEVICE",
        help="dlmc's in that section; ocl:N rehearses it with peers on the CPU",
    )
    parser.add_argument("--nets", nargs="+", choices=nets.NETS)
    parser.add_argument("--precisions", nargs="+", choices=["f32", "tf32", "bf16"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="of timing, for each program in each round")
    parser.add_argument(
        "--every-mode", action="store_true", help="also torch.compile, XLA, and JAX on everything"
    )
    parser.add_argument(
        "--quick", action="store_true", help="by default one short round of three networks in f32"
    )
    parser.add_argument(
        "--together",
        action="store_true",
        help="compile a section's programs at once, and keep them in memory",
    )
    parser.add_argument("--own-python", action="store_true", help="install no peers: take this Python's")
    parser.add_argument("--no-blas", action="store_true", help="leave out dlmc's baseline, which a kit lacks")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures there")
    if parser.parse_args().quick:
        parser.set_defaults(sections=["train"], nets=QUICK, precisions=["f32"], rounds=1, seconds=1)
    return parser.parse_args()


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next(
        (line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "Unknown"
    )


def main() -> int:
    options = parse_options()
    print(
        f"{processor()}, {len(os.sched_getaffinity(0))} logical cores; medians of {options.rounds} round(s)."
    )
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            row for name in options.sections for row in run_section(SECTIONS[name], options, Path(folder))
        ]
    if options.json:
        options.json.write_text(json.dumps([asdict(row) for row in rows if row], indent=1))
    if not rows:
        print("Those sections have none of those networks and precisions.", file=sys.stderr)
    return 0 if rows and all(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
