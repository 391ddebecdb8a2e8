"""The programs that are timed on one piece of work, and running them."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import environments
import model_text
import nets

HERE = Path(__file__).resolve().parent

# The settings of oneDNN, PyTorch's own kernels, MKL, OpenBLAS and XLA.
HELD_TO_AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Work:
    net: str
    batch: int
    precision: str = "f32"
    avx2: bool = False
    inference: bool = False
    memory: bool = False
    device: str = "cpu"
    own_python: bool = False  # the peers are those that the running Python has

    @property
    def flops(self) -> int:
        """Of the peers' forward pass, for the whole batch."""
        net = nets.NETS[self.net]
        return self.batch * nets.forward_flops(net.layers, net.shape).total()


@dataclass
class Contestant:
    command: list[str | Path]
    environment: dict[str, str] = field(default_factory=dict)
    results: list[dict[str, Any]] = field(default_factory=list)
    process: subprocess.Popen[str] | None = None

    def start(self) -> None:
        """A peer that is started compiles once, and then waits for each round."""
        self.process = subprocess.Popen(
            [*self.command, "--seconds", "0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | self.environment,
        )

    def answer(self, request: str = "") -> str:
        assert self.process and self.process.stdin and self.process.stdout
        self.process.stdin.write(request)
        self.process.stdin.flush()
        line = self.process.stdout.readline()
        if not line:
            raise Failure(f"{' '.join(map(str, self.command))} ended with {self.process.wait()}")
        return line

    def run(self, seconds: float, memory: bool) -> None:
        if self.process:
            self.results.append(json.loads(self.answer(f"{seconds}\n")))
            return
        peaks = [0.0]
        watch = (lambda process: peaks.append(peak_megabytes(process))) if memory else None
        output = execute([*self.command, "--seconds", str(seconds)], self.environment, watch)
        self.results.append({**json.loads(output.splitlines()[-1]), "peak_mb": max(peaks)})


def peak_megabytes(process: int) -> float:
    """Of a running process. What `wait` reports would start at the size of this one, its parent."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def execute(
    command: list[str | Path],
    environment: dict[str, str] | None = None,
    watch: Callable[[int], None] | None = None,
) -> str:
    """The command's output. `watch` is called with its process id again and again while it runs."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            command, stdout=output, stderr=errors, env=os.environ | (environment or {})
        )
        while watch and process.poll() is None:
            watch(process.pid)
            time.sleep(0.02)
        process.wait()
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            words = " ".join(map(str, command))
            raise Failure(f"{words} ended with {process.returncode}:\n{errors.read()[-2000:]}")
        return output.read()


def ours(work: Work, dlmc: Path, folder: Path, blas: bool = False) -> tuple[Contestant, dict[str, Any]]:
    """The compiled model, and the compiler's totals for it."""
    model = HERE.parent / "models" / f"{work.net}.dlm"
    if work.net not in nets.SHIPPED:
        model = folder / model.name
        model.write_text(model_text.model_text(nets.NETS[work.net]))
    compiler: list[str | Path] = [dlmc, model, "-D", f"batch={work.batch}", "--precision", work.precision]
    totals = json.loads(execute([*compiler, "--summary", "--json"]).splitlines()[-1])
    target = "blas" if blas else "avx2" if work.avx2 else "native" if work.device == "cpu" else "ocl"
    executable = folder / f"{work.net}-{target}"
    execute([*compiler, "--target", target, "-o", executable])
    flags = ["--json", "--device", work.device, *["--forward"] * work.inference]
    return Contestant([executable, "bench", *flags], HELD_TO_AVX2 if work.avx2 else {}), totals


def peer_command(environment: str, script: str, work: Work) -> list[str | Path]:
    flags = ["--batch", str(work.batch), "--precision", work.precision, *["--lean"] * work.memory]
    python = sys.executable if work.own_python else environments.python(environment)
    return [python, HERE / script, work.net, *flags]


def training_peers(work: Work, every_mode: bool) -> list[list[str | Path]]:
    net = nets.NETS[work.net]
    flops = nets.forward_flops(net.layers, net.shape)
    # On a CPU the compiling modes and JAX lose wherever convolution is most of the work.
    compiling = every_mode or 2 * flops["conv"] < flops.total()
    peers = [
        ("torch", "torch_peer.py", "eager", True),
        ("tensorflow", "tf_peer.py", "graph", True),
        ("jax", "jax_peer.py", "jit", compiling),
        ("torch", "torch_peer.py", "compile", every_mode),
        ("tensorflow", "tf_peer.py", "xla", every_mode),
    ]
    return [
        [*peer_command(name, script, work), "--mode", mode]
        for name, script, mode, wanted in peers
        if wanted and (not work.own_python or find_spec(name))
    ]


def inference_peers(work: Work, folder: Path) -> list[list[str | Path]]:
    file = folder / f"{work.net}.onnx"
    execute([*peer_command("torch", "torch_peer.py", work), "--export", file])
    modes = ["parallel", "serial"] if work.batch == 1 else ["parallel"]
    return [[*peer_command("jax", "onnx_peer.py", work), "--file", file, "--mode", mode] for mode in modes]


def gpu_peers(work: Work, every_mode: bool) -> list[Contestant]:
    """Neither may fall back to the CPU unasked."""
    is_real = work.device.startswith("gpu")
    device = "cuda" if is_real else "cpu"
    modes = ["compile+graph", *["graph", "compile+tune+graph"] * every_mode] if is_real else ["eager"]
    torch = [*peer_command("torch", "torch_peer.py", work), "--device", device]
    environment = {"JAX_PLATFORMS": device, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    jax = Contestant(peer_command("jax", "jax_peer.py", work), environment)
    return [*(Contestant([*torch, "--mode", mode]) for mode in modes), jax]


def peers(work: Work, folder: Path, every_mode: bool) -> list[Contestant]:
    if work.device != "cpu":
        return gpu_peers(work, every_mode)
    commands = inference_peers(work, folder) if work.inference else training_peers(work, every_mode)
    environment = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"} | (HELD_TO_AVX2 if work.avx2 else {})
    return [Contestant(command, environment) for command in commands]


def peak_meter(work: Work, compiler: str, folder: Path) -> Path:
    """A program that prints the GFLOP/s of which this machine is capable, at the work's precision."""
    flags = ["-march=haswell" if work.avx2 else "-march=native", *["-DBF16"] * (work.precision == "bf16")]
    meter = folder / "peak"
    execute(
        [
            compiler,
            "-O2",
            "-D_GNU_SOURCE",
            "-ffp-contract=fast",
            "-pthread",
            *flags,
            HERE / "peak.c",
            "-o",
            meter,
        ]
    )
    return meter
