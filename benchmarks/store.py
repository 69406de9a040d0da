"""Stored results: one CSV per measurement, and the machine that each timing ran on."""

import os
import platform
import re
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_info

RESULTS = Path(__file__).parent / "results"


def save(name, rows):
    """Store an iterable of dicts, and print each as it is measured."""
    measured = []
    for row in rows:
        cells = (f"{v:.4g}" if isinstance(v, float) else str(v) for v in row.values())
        print(f"{name}: {', '.join(cells)}", flush=True)
        if any(map(pd.isna, row.values())):  # Means over the results would skip it in silence.
            raise ValueError(f"{name}: a measurement is NaN in {row}")
        measured.append(row)
    pd.DataFrame(measured).to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.6g")


def exists(name):
    return (RESULTS / f"{name}.csv").exists()


def load(*names):
    """Return the named results as one frame."""
    return pd.concat([pd.read_csv(RESULTS / f"{name}.csv") for name in names], ignore_index=True)


def save_machine(section):
    """Store one line on the hardware and the versions in use."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = model[1] if model else platform.processor() or platform.machine()
    threads = max(pool["num_threads"] for pool in threadpool_info())
    line = (
        f"{processor}, {os.cpu_count()} cores, BLAS and OpenMP threads: {threads}; "
        f"{platform.system()}, Python {platform.python_version()}, {', '.join(_versions())}.\n"
    )
    (RESULTS / f"{section}_machine.txt").write_text(line, encoding="utf-8")


def load_machine(section):
    return (RESULTS / f"{section}_machine.txt").read_text(encoding="utf-8").strip()


def _versions():
    for package in ("skpolya", "numpy", "scipy", "scikit-learn", "KDEpy"):
        try:
            yield f"{package} {version(package)}"
        except PackageNotFoundError:
            continue
