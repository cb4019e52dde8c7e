"""Run the benchmarks, and print each ratio to a peer as a row of a Markdown table."""

import argparse
import importlib
import warnings

from benchmarks.harness import MissingError, Row

GROUPS = [
    "enumeration",
    "sampling",
    "wide",
    "mcmc",
    "startup",
    "tables",
    "results",
    "curves",
    "calls",
]


def _number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if 1000 <= value < 1e6 else f"{value:.3g}"


def _line(row: Row) -> str:
    ratio = row.ours / row.theirs if row.higher_is_better else row.theirs / row.ours
    verdict = (
        ""
        if row.target is None
        else f"{round(row.target, 2):,g}x, {'met' if ratio >= row.target else 'SHORT'}"
    )
    shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.2f}"
    ours, theirs = (f"{_number(value)} {row.unit}".strip() for value in (row.ours, row.theirs))
    return f"| {' | '.join([row.job, ours, row.peer, theirs, f'{shown}x', verdict])} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", choices=GROUPS, help="all of them by default")
    warnings.simplefilter("ignore")
    missing = []
    print("| Job | linzoo | Peer | Peer's figure | Ratio | Target |\n|---|---|---|---|---|---|")
    for group in parser.parse_args().groups or GROUPS:
        module = importlib.import_module(f"benchmarks.{group}")
        for job in getattr(module, "JOBS", None) or [module.run]:
            try:
                for row in job():
                    print(_line(row), flush=True)
            except (MissingError, ModuleNotFoundError) as error:
                missing.append(f"{group}.{job.__name__}: {error}")
    print("\nNot measured:" * bool(missing), *missing, sep="\n")


if __name__ == "__main__":
    main()
