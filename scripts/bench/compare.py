"""Times each workload in Phot and in its peers, each in a process of its own, and prints a table."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from workloads import NAMES

Result = dict[str, float]
PEERS = ["torch", "torch-compile", "jax"]
HEADINGS = ["workload", "Phot", *PEERS, "ratio", "GFLOP/s", "of peak", "Phot MB", "torch MB"]


def run(*command: str) -> Result:
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(f"failed: {' '.join(command)}")
    result: Result = json.loads(finished.stdout.splitlines()[-1])
    return result


def measure(name: str, options: argparse.Namespace) -> dict[str, Result]:
    """Everyone takes turns, so that a slow spell of the machine does not fall on one alone."""
    commands = {
        "Phot": [options.bench, "--device", options.device, "--seconds", options.seconds, name]
    }
    for peer in options.peers.split(","):
        if peer == "torch-compile" and name == "pinn":
            continue  # it cannot differentiate a backward pass
        framework, *mode = peer.split("-")
        script = str(Path(__file__).with_name(f"with_{framework}.py"))
        commands[peer] = [sys.executable, script, name, options.device, options.seconds, *mode]
    turns = [{who: run(*line) for who, line in commands.items()} for _ in range(options.turns)]
    return {who: min((t[who] for t in turns), key=lambda r: r["step_us"]) for who in commands}


def cells(name: str, results: dict[str, Result], peak: float | None) -> list[str]:
    def shown(who: str, key: str) -> str:
        if who not in results:
            return "-"
        value = results[who][key]
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"

    ours = results["Phot"]
    fastest = min(result["step_us"] for who, result in results.items() if who != "Phot")
    return [
        name,
        *(shown(who, "step_us") for who in ["Phot", *PEERS]),
        f"{fastest / ours['step_us']:.2f}",
        shown("Phot", "gflops"),
        f"{ours['gflops'] / peak:.0%}" if peak else "-",
        shown("Phot", "peak_mb"),
        shown("torch", "peak_mb"),
    ]


def print_row(row: list[str]) -> None:
    padded = (cell.rjust(max(len(heading), 8)) for cell, heading in zip(row, HEADINGS, strict=True))
    print("| " + " | ".join(padded) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("bench", help=argparse.SUPPRESS)
    parser.add_argument("workloads", nargs="*", default=NAMES, help=" ".join(NAMES))
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", default="1.5", help="timed seconds for each entry")
    parser.add_argument(
        "--turns", type=int, default=2, help="runs of each, of which the best counts"
    )
    options = parser.parse_intermixed_args()
    if unknown := {*options.workloads} - {*NAMES} | {*options.peers.split(",")} - {*PEERS}:
        parser.error(f"there is no workload or peer called {', '.join(unknown)}")

    peak = run(options.bench, "--peak")["gflops"] if options.device == "cpu" else None
    print("Microseconds a step. The ratio is the fastest peer's time over Phot's.")
    print(f"The CPU's measured peak is {peak:.0f} GFLOP/s.\n" if peak else "")
    print_row(HEADINGS)
    print_row(["---", *["---:"] * (len(HEADINGS) - 1)])
    for name in options.workloads:
        print_row(cells(name, measure(name, options), peak))


if __name__ == "__main__":
    main()
