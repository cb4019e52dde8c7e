"""The report's figures: which suit a fit, what each one means, and their embedding in a page."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd

from linzoo.errors import InputError
from linzoo.models.linear import LinearModel
from linzoo.reports import plot
from linzoo.reports.marginal_priors import has_prior
from linzoo.reports.parameters import leading
from linzoo.reports.plot.canvas import axes
from linzoo.reports.plot.diagnostics import MOST_CHECKED
from linzoo.results import Fit, ModeFit, SelectionFit

__all__ = [
    "Exhibit",
    "check_figures",
    "comparison_figures",
    "diagnostic_figures",
    "estimate_figures",
]

_PANELS = 6
_MOST_SHAPES, _MOST_VERTICES = 200, 2400  # Past these an image is the smaller.
_STYLE = {"font.size": 10, "svg.fonttype": "none", "svg.hashsalt": "linzoo", "savefig.dpi": 120}


class Exhibit(NamedTuple):
    """Images as data URIs. Without any, ``caption`` says why."""

    title: str
    caption: str
    images: Sequence[str] = ()
    panels: bool = False


@contextmanager
def _drawing() -> Iterator[None]:
    """Draw in one style whatever the user's, and leave no figure open."""
    from matplotlib import pyplot

    before = set(pyplot.get_fignums())
    with pyplot.ioff(), pyplot.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The text stays text, which the browser draws with its own fonts.
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from|Matplotlib currently does not support"
        )
        try:
            yield
        finally:
            for number in set(pyplot.get_fignums()) - before:
                pyplot.close(number)


def _image(draw: Callable[[], Any]) -> str:
    with _drawing():
        figure, buffer = draw().figure, io.BytesIO()
        for ax in figure.axes:
            for dots in ax.collections:
                dots.set_rasterized(
                    max(len(dots.get_offsets()), len(dots.get_paths())) > _MOST_SHAPES
                )
            crowded = sum(len(line.get_xydata()) for line in ax.lines) > _MOST_VERTICES
            for line in ax.lines:
                line.set_rasterized(crowded)
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _single(title: str, caption: str, draw: Callable[[], Any]) -> Exhibit:
    try:
        return Exhibit(title, caption, [_image(draw)])
    except InputError as reason:
        return Exhibit(title, str(reason))


def _panels(title: str, caption: str, draw: Callable[..., Any], names: Sequence[str]) -> Exhibit:
    """A small figure for each name that can be drawn."""
    images: list[str] = []
    reasons = []

    def panel(name: str) -> Any:
        return draw(name, ax=axes(None, 2.3, 3.6))

    for name in names:
        try:
            images.append(_image(partial(panel, name)))
        except InputError as reason:
            reasons.append(str(reason))
    return Exhibit(title, caption if images else reasons[0], images, panels=True)


def estimate_figures(fit: Fit, data: Any) -> list[Exhibit]:
    """The data, the coefficients, and the priors or the models."""
    found = []
    if fit.model.design.encoder.variables:
        caption = (
            "The line is the estimated mean. The dark band is the uncertainty in that mean; the "
            "light band is where a new observation should fall."
        )
        caption += (len(fit.model.design.encoder.variables) > 1) * (
            " Columns that are not shown are held at typical values, and the points moved to match."
        )
        found.append(_single("Data and fit", caption, partial(plot.bands, fit, data=data)))
    if isinstance(fit.model, LinearModel):
        caption = (
            "Posterior means and intervals, with each slope scaled by its column's spread so that "
            "they can be compared. Least squares, where it exists, uses every column and no prior."
        )
        found.append(_single("Coefficients", caption, partial(plot.forest, fit)))
    if isinstance(fit, SelectionFit) and fit.model.candidates:
        return [*found, *_selection_figures(fit)]
    return [*found, *_measurement_figures(fit), _prior_figure(fit)]


def _measurement_figures(fit: Fit) -> list[Exhibit]:
    if not isinstance(fit, ModeFit) or fit.pulls.empty:
        return []
    return [
        _single(
            "Pulls",
            "How far the data move each parameter from its prior mean. Beyond the grey band, the "
            "data and that prior disagree.",
            partial(plot.pulls, fit),
        ),
        _single(
            "Error budget",
            "Where each parameter's uncertainty comes from, and so what to measure better.",
            partial(plot.error_budget, fit),
        ),
    ]


def _prior_figure(fit: Fit) -> Exhibit:
    caption = (
        "Where the posterior is much narrower than the prior, the data decide. A prior that looks "
        "level is far wider than the panel. Fixed parameters and flat priors are left out."
    )
    names = [*leading(fit, len(fit.model.coefficients)), "sigma2"]
    # Lazily, since only the first few are drawn.
    proper = list(islice((name for name in names if has_prior(fit, name)), _PANELS))
    if not proper:
        return Exhibit("Prior and posterior", "Every parameter is fixed, or has a flat prior.")
    return _panels("Prior and posterior", caption, partial(plot.prior_posterior, fit), proper)


def _selection_figures(fit: SelectionFit) -> list[Exhibit]:
    # A certain term has no spike to show, so the panels go to those in doubt.
    doubtful = (fit.inclusion - 0.5).abs().nsmallest(3).index
    design = fit.model.design
    names = [design.names[design.find_term(term).columns[0]] for term in doubtful]
    return [
        _single(
            "Inclusion probabilities",
            "A bar that passes its prior mark is a term that the data support. Correlated terms "
            "can share a probability that none of them has alone.",
            partial(plot.inclusion, fit),
        ),
        _single(
            "The most probable models",
            "Each column is a model, the best on the left, and is as wide as it is probable. A "
            "dark cell is a term that it includes.",
            partial(plot.model_map, fit),
        ),
        _single(
            "Model size",
            "How many of the candidate terms are in the model, before and after seeing the data.",
            partial(plot.model_sizes, fit),
        ),
        _panels(
            "Terms in doubt",
            "The spike is the probability that the coefficient is zero. The slab is its "
            "distribution otherwise, drawn as high as the probability that it is in.",
            partial(plot.spike_and_slab, fit),
            names,
        ),
    ]


def diagnostic_figures(fit: Fit) -> list[Exhibit]:
    """Whether the model suits the data, and after MCMC whether the chains mixed."""
    found = _chain_figures(fit) if fit.method in ("gibbs", "nuts") else []
    caption = (
        "These should show no curve, funnel or far outlier. About 1 in 20 should lie beyond the "
        "dotted lines."
    )
    found.append(_single("Residuals", caption, partial(plot.residuals, fit)))
    if fit.model.design.stored_rows is None:
        return [*found[:-1], found[-1]._replace(title="Residuals and predictive checks")]
    some = f" A random {MOST_CHECKED} of the rows are used." * (fit.n_obs > MOST_CHECKED)
    caption = f"The observed curve should lie among those of data simulated from the fit.{some}"
    found.append(_single("Predictive check", caption, partial(plot.predictive_check, fit)))
    caption = (
        "Each row is predicted from the others (LOO-PIT). The line stays near zero if the bands "
        f"have the right width; a p below alpha means that they do not.{some}"
    )
    return [*found, _single("Calibration", caption, partial(plot.loo_pit, fit))]


def _chain_figures(fit: Fit) -> list[Exhibit]:
    return [
        _single(
            "Traces",
            "Each colour is a chain. They should overlap, without trends or long level stretches "
            "(other than at zero, for a term that is out).",
            partial(plot.trace, fit),
        ),
        _single(
            "Ranks",
            "Chains that agree stay near zero. A p below alpha marks a difference between them.",
            partial(plot.rank, fit),
        ),
    ]


def comparison_figures(table: pd.DataFrame) -> list[Exhibit]:
    """For the result of `linzoo.compare`."""
    caption = (
        "How far each fit falls short of the best at predicting a row that is left out. A bar "
        "spans two standard errors each way; one that reaches zero may be no worse."
    )
    return [_single("Prediction", caption, partial(plot.comparison, table))]


def check_figures(fit: Fit, exact: Fit | None) -> list[Exhibit]:
    """Draws under the exact densities, if there are any."""
    if exact is None or exact.exact is None:
        return []
    names = [*leading(fit, 2 + fit.model.noise_known), *["sigma2"] * (not fit.model.noise_known)]
    caption = "The histogram of the fit's draws should follow the exact density."
    draw = partial(plot.against_exact, fit, exact=exact)
    return [_panels("Draws and exact densities", caption, draw, names)]
