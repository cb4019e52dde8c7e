"""The commands. Their docstrings are their help."""

__all__ = ["app", "main"]

import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from linzoo import reports, workflow
from linzoo.cli import values
from linzoo.cli.building import as_in_fitting, build_model, read_whole
from linzoo.cli.flags import ModelFlags, ReadFlags, Texts, with_flag_groups
from linzoo.cli.output import (
    check_outputs,
    fit_record,
    note,
    print_json,
    print_sheet,
    reporting,
    rows,
)
from linzoo.cli.predictions import write_predictions
from linzoo.cli.spelling import flags_of
from linzoo.errors import InputError
from linzoo.reports.comparison_page import report_comparison
from linzoo.results.summaries import check_interval
from linzoo.workflow.comparison import comparison_sheet
from linzoo.workflow.files import atomic_write

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_FILE_HELP = "CSV or other text, xlsx, Parquet, - for standard input, or example:diabetes."
File = Annotated[str, Argument(metavar="FILE", help=_FILE_HELP)]
Formula = Annotated[str, Argument(metavar="FORMULA", help='Such as "y ~ x * g", or "y ~ ."')]
Saved = Annotated[Path, Argument(metavar="FIT", help="A file written by fit --save.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
Report = Annotated[Path | None, Option(metavar="F.html", help="Write a report.")]
Draws = Annotated[int, Option(metavar="N", help="Draws kept from each chain.")]
Chains = Annotated[int, Option(metavar="N", help="The number of chains.")]
Prob = Annotated[float, Option(metavar="P", help="The intervals' probability.")]
Interval = Annotated[Literal["hdi", "eti"], Option(help="The shortest interval, or equal tails.")]


def main(args: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    app(args, prog_name="linzoo")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"linzoo {version('linzoo')}")
        raise typer.Exit


@app.callback()
def _linzoo(
    context: typer.Context,
    _: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Bayesian linear regression in which every sampler is checked against an exact answer.

    \b
    Example:
      linzoo fit example:diabetes "progression ~ ."
    """
    context.with_resource(reporting(flags_of(context.command)))


@app.command()
@with_flag_groups
def fit(
    file: File,
    formula: Formula,
    flags: ModelFlags,
    reading: ReadFlags,
    method: Annotated[
        str,
        Option(metavar="NAME", help="exact, gibbs, nuts, map, or auto: exact if that is quick."),
    ] = "auto",
    draws: Draws = 1000,
    chains: Chains = 4,
    seed: Annotated[int | None, Option(metavar="N", help="By default a fresh one.")] = None,
    tolerance: Annotated[
        float, Option(metavar="ERROR", help="The Monte Carlo error wanted on an inclusion.")
    ] = 0.01,
    max_moves: Annotated[int | None, Option(metavar="N", help="Stop sampling models here.")] = None,
    prob: Prob = 0.95,
    interval: Interval = "hdi",
    save: Annotated[Path | None, Option(metavar="F.nc", help="Save the fit.")] = None,
    report: Report = None,
    json: Json = False,
) -> None:
    """Fit a model and print its posterior.

    \b
    Examples:
      linzoo fit example:diabetes "progression ~ ." --save diabetes.nc
      linzoo fit example:oxygen "uptake ~ aerobic*age" --model g-prior --g n
      linzoo fit decay.csv "y ~ a*exp(-k*t)" --model curve \\
          --start a=1 --prior "k=0.5+-0.02"
    """
    check_interval(prob, interval)
    check_outputs([save, report], [file, flags.prior_cov])
    model, table = build_model(file, formula, flags, reading, needs_rows=method == "nuts")
    result = model.fit(method, draws, chains, seed, tolerance, max_moves=max_moves)
    result.reading = {name: getattr(reading, name) for name in ("missing", "thousands", "text")}
    # Files come first, since a closed pipe ends the program; a failed write still prints the fit.
    try:
        if save:
            workflow.save(result, save)
        if report:
            reports.report(result, report, data=table)
    finally:
        if json:
            print_json(fit_record(result, result.summary(prob, interval)), result.notes)
        else:
            print_sheet(result.sheet(prob, interval))


@app.command()
@with_flag_groups
def validate(
    file: File,
    formula: Formula,
    flags: ModelFlags,
    reading: ReadFlags,
    method: Annotated[
        Texts, Option(metavar="NAME", help="exact, gibbs, nuts or map; all by default. Repeatable.")
    ] = None,
    draws: Draws = 2500,
    chains: Chains = 4,
    seed: Annotated[int, Option(metavar="N", help="The samplers' seed.")] = 0,
    json: Json = False,
) -> None:
    """Check the samplers against the exact posterior; exit 1 if they disagree.

    \b
    Example:
      linzoo validate example:oxygen "uptake ~ age" --model semi-conjugate
    """
    model, _ = build_model(file, formula, flags, reading, needs_rows="nuts" in (method or ()))
    result = workflow.validate(model, methods=method, draws=draws, chains=chains, seed=seed)
    if json:
        record = {"passed": result.passed, "threshold": result.threshold, "n_obs": model.design.n}
        print_json(record | {"table": result.table.to_dict("records")}, result.notes)
    else:
        print_sheet(result.sheet())
    raise typer.Exit(0 if result.passed else 1)


@app.command()
@with_flag_groups
def predict(
    saved: Saved,
    file: File,
    reading: ReadFlags,
    kind: Annotated[
        Literal["response", "mean"], Option(help="A new observation, or the mean function.")
    ] = "response",
    prob: Prob = 0.95,
    interval: Interval = "hdi",
    weights: Annotated[
        str | None, Option(metavar="W", help="The new rows' precision: a number or a column.")
    ] = None,
    sigma: Annotated[
        str | None, Option(metavar="SD", help="The new rows' error: a number or a column.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="F.csv", help="Write here instead.")
    ] = None,
) -> None:
    """Print a file's rows as CSV, with mean, sd, lower and upper added.

    \b
    Example:
      linzoo predict diabetes.nc patients.csv --prob 0.9 -o predicted.csv
    """
    check_outputs([output], [saved, file])
    result = workflow.load(saved)
    reading = as_in_fitting(reading, result.reading)
    options = {"kind": kind, "prob": prob, "interval": interval} | {
        name: None if text is None else values.number_or_column(text)
        for name, text in {"weights": weights, "sigma": sigma}.items()
    }
    if output is None:
        write_predictions(result, file, reading, sys.stdout.buffer, **options)
    else:
        with atomic_write(output) as draft, draft.open("wb") as out:
            write_predictions(result, file, reading, out, **options)


@app.command()
def compare(
    saved: Annotated[list[Path], Argument(metavar="FIT...", help="Two or more saved fits.")],
    prior_odds: Annotated[
        Texts, Option(metavar="NAME=ODDS", help="A fit's prior odds; 1 by default. Repeatable.")
    ] = None,
    report: Report = None,
    json: Json = False,
) -> None:
    """Compare saved fits by leave-one-out prediction and by evidence.

    \b
    Example:
      linzoo compare small.nc large.nc --prior-odds small=2 --report both.html
    """
    distinct = len({path.stem for path in saved}) == len(saved)
    paths = {path.stem if distinct else str(path): path for path in saved}
    if len(paths) < max(len(saved), 2):
        raise InputError("Give two or more saved fits, each once.")
    odds = values.by_name(prior_odds or [], values.number)
    check_outputs([report], saved)
    fits = {name: workflow.load(path) for name, path in paths.items()}
    table = workflow.compare(fits, odds)
    if report:
        report_comparison(fits, table, report)
    if json:
        print_json({"comparison": rows(table)}, table.attrs["notes"])
    else:
        print_sheet(comparison_sheet(table))


@app.command()
@with_flag_groups
def report(
    saved: Saved,
    reading: ReadFlags,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="F.html", help="By default FIT's name, with .html."),
    ] = None,
    data: Annotated[
        str | None,
        Option(metavar="FILE", help="The fitted file, to plot a column that is only transformed."),
    ] = None,
) -> None:
    """Write a saved fit's report, as one HTML file that works offline.

    \b
    Example:
      linzoo report diabetes.nc -o diabetes.html
    """
    result, output = workflow.load(saved), output or saved.with_suffix(".html")
    check_outputs([output], [saved, data])
    table = None if data is None else read_whole(data, as_in_fitting(reading, result.reading))
    reports.report(result, output, data=table)
    note(f"Wrote {output}.")
