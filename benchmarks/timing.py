"""Timing calls and processes."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

SEEDS = range(15)
_ENOUGH = 5.0  # Seconds after which three repeats will do.


def seconds(function, arguments):
    """The median time of a function over some arguments."""
    times = []
    for argument in arguments:
        began = time.perf_counter()
        function(argument)
        times.append(time.perf_counter() - began)
        if len(times) >= 3 and sum(times) > _ENOUGH:
            break
    return median(times)


def report(cost, time):
    """Print a measurement, with this process's peak memory."""
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(json.dumps({"cost": cost, "seconds": time, "megabytes": peak * 1024 / 1e6}))


def python(*arguments, folder, code=0, interpreter=sys.executable):
    """Run a module in a new process, with bytecode cached and BLAS left to choose its kernels. Gives its output."""
    unset = ("PYTHONDONTWRITEBYTECODE", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {key: value for key, value in os.environ.items() if key not in unset}
    environment["PYTHONPATH"] = str(Path(__file__).parent.parent)
    line = [interpreter, "-m", *map(str, arguments)]
    process = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)
    if process.returncode != code:
        raise SystemExit(f"{' '.join(line)} failed:\n{process.stderr}")
    return process.stdout


def row(*cells):
    """Print one row of a Markdown table."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells):
    """Start a Markdown table."""
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
