"""The groups of flags that commands share. Each field is named after the option that it sets."""

__all__ = ["ModelFlags", "ReadFlags", "with_flag_groups"]

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from linzoo.models import MODELS

Texts = list[str] | None


def _flag(panel: str, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


_read = functools.partial(_flag, "Reading the file")
_model = functools.partial(_flag, "Model")
_g = functools.partial(_flag, "Priors: spike-slab and g-prior")
_select = functools.partial(_flag, "Priors: spike-slab")
_normal = functools.partial(_flag, "Priors: semi-conjugate, normal-prior and curve")


@dataclass
class ReadFlags:
    """The options of `read_table`, and whether to stream."""

    sep: Annotated[str | None, _read("CHAR", "The separator: a character, tab or space.")] = None
    decimal: Annotated[str | None, _read("MARK", "The decimal mark: . or ,")] = None
    thousands: Annotated[str | None, _read("MARK", "The mark that groups thousands.")] = None
    encoding: Annotated[str | None, _read("NAME", "The text encoding, such as cp1250.")] = None
    header: Annotated[int | None, _read("LINE", "The line of the names; 0 for none.")] = None
    sheet: Annotated[str | None, _read("NAME", "A workbook's sheet, by name or from 1.")] = None
    missing: Annotated[Texts, _read("CELL", "A cell that means missing. Repeatable.")] = None
    text: Annotated[Texts, _read("COLUMN", "A column of codes, not numbers. Repeatable.")] = None
    stream: Annotated[
        bool | None,
        _read(None, "Read in chunks, as large files are by default.", "--stream/--no-stream"),
    ] = None


@dataclass
class ModelFlags:
    """The model and its options; None where the model's own default holds."""

    model: Annotated[str, _model("NAME", f"One of {', '.join(MODELS)}.")] = "spike-slab"
    weights: Annotated[str | None, _model("COLUMN", "Each row's precision.")] = None
    nu0: Annotated[float | None, _model("N", "The noise prior's degrees of freedom.")] = None
    sigma0_sq: Annotated[float | None, _model("VARIANCE", "The noise prior's scale.")] = None
    g: Annotated[
        str | None,
        _g(
            "RULE",
            "A number, n, bric, zellner-siow (the default), hyper-g, hyper-g:A, hyper-g-n, "
            "hyper-g-n:A, robust or empirical-bayes.",
        ),
    ] = None
    shrink_intercept: Annotated[
        bool | None, _g(None, "Put the intercept under the g-prior.", "--shrink-intercept")
    ] = None
    controls: Annotated[Texts, _g("TERM", "A term with a flat prior. Repeatable.")] = None
    model_prior: Annotated[
        str | None, _select("PRIOR", "uniform, bernoulli:P or beta-binomial:A,B (the default).")
    ] = None
    inclusion: Annotated[
        Texts, _select("TERM=P", "A term's prior probability. Give one for every term.")
    ] = None
    max_size: Annotated[int | None, _select("N", "The most selected columns.")] = None
    always: Annotated[Texts, _select("TERM", "A term that is in every model. Repeatable.")] = None
    heredity: Annotated[
        bool | None,
        _select(None, "An interaction needs its parts, by default.", "--heredity/--no-heredity"),
    ] = None
    priors: Annotated[Texts, _normal("NAME=MEAN+-SD", "A normal prior. Repeatable.", "--prior")] = (
        None
    )
    prior_mean: Annotated[
        Texts, _normal("NAME=VALUE", "A mean, with --prior-cov or for g-prior. Repeatable.")
    ] = None
    prior_cov: Annotated[
        str | None, _normal("FILE", "A covariance matrix headed by names, or one variance.")
    ] = None
    ridge: Annotated[float | None, _normal("LAMBDA", "The ridge penalty (normal-prior).")] = None
    sigma: Annotated[str | None, _normal("SD", "The known error: a number or a column.")] = None
    fixed: Annotated[Texts, _normal("NAME=VALUE", "A value to hold. Repeatable.")] = None
    start: Annotated[Texts, _normal("NAME=VALUE", "A curve's starting value. Repeatable.")] = None
    bounds: Annotated[
        Texts, _normal("NAME=LOW:HIGH", "A curve's bounds; k=0: has one side. Repeatable.")
    ] = None


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter's fields as flags, and hand the command the dataclass."""
    groups: dict[str, inspect.Signature] = {}
    flat: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = inspect.signature(parameter.annotation)  # type: ignore[arg-type]
            flat += groups[parameter.name].parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            fields = {field: given.pop(field) for field in group.parameters}
            given[name] = command.__annotations__[name](**fields)
        command(**given)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
