"""Measure skpolya beside its peers, store the results and write the documentation's tables."""

import argparse

from . import (
    accuracy,
    census,
    coverage,
    datasets,
    jobs,
    large,
    methods,
    parallel,
    rates,
    real,
    search,
    speed,
    store,
)

SECTIONS = {
    "accuracy": accuracy,
    "search": search,
    "coverage": coverage,
    "real": real,
    "large": large,
    "census": census,
    "jobs": jobs,
    "speed": speed,
    "methods": methods,
    "parallel": parallel,
    "rates": rates,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections",
        nargs="*",
        metavar="section",
        help=f"{', '.join(SECTIONS)} (default: all); with 'report', only rewrite their tables",
    )
    parser.add_argument("--peers", action="store_true", help="recompute the peers' stored errors")
    parser.add_argument("--download", action="store_true", help="fetch the California data")
    options = parser.parse_intermixed_args()
    names = [name for name in options.sections if name != "report"] or list(SECTIONS)
    if unknown := [name for name in names if name not in SECTIONS]:
        parser.error(f"unknown section {unknown[0]!r}: choose from {', '.join(SECTIONS)}")

    if options.download:
        datasets.available(download=True)
    for name in names:
        section = SECTIONS[name]
        if "report" not in options.sections:
            stale = options.peers or not store.exists(f"{name}_peers")
            if stale and hasattr(section, "measure_peers"):
                section.measure_peers()
            section.measure()
        if store.exists(name):
            section.report()
        else:
            print(f"{name}: no stored results; run `python -m benchmarks {name}`")


if __name__ == "__main__":
    main()
