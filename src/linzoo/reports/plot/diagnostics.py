"""ArviZ's diagnostic plots, of as much of a fit as stays legible and quick."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from linzoo.errors import InputError
from linzoo.reports.observations import shown_rows
from linzoo.reports.parameters import draws_of, leading, named, require_fit
from linzoo.reports.plot.canvas import BLUE, WIDTH, label_axes, legend, plain, short
from linzoo.results import Fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

__all__ = ["MOST_CHECKED", "loo_pit", "predictive_check", "rank", "trace", "unreliable_rows"]

MOST_CHECKED = 500
"""Beyond this many rows, the predictive checks use a random sample of them."""

_LEAST_DRAWS = 100  # Pareto smoothing fits a distribution to their tail.


@contextmanager
def _quiet() -> Iterator[None]:
    """ArviZ uses xarray spellings that are being retired, which our user cannot mend."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=FutureWarning, module="arviz|xarray")
        yield


def _layout(height: float) -> dict[str, Any]:
    size = {"figsize": (WIDTH, height), "layout": "constrained"}
    return {"backend": "matplotlib", "figure_kwargs": size}


def _chains(fit: Fit, names: Sequence[str] | None) -> dict[str, Any]:
    """By default two leading coefficients, sigma2 and any model size, if they vary."""
    if names is not None:
        listed = [names] if isinstance(names, str) else names
        found = {name: draws_of(fit, named(fit, name)) for name in listed}
    else:
        found = {name: draws_of(fit, name) for name in leading(fit, 3)}
        others = {"sigma2": fit.sample.sigma2, "model size": fit.stats.get("model_size", [0])}
        others = {name: values for name, values in others.items() if np.ptp(values) > 0}
        found = dict(list(found.items())[: 4 - len(others)]) | others
    varying = {k: np.reshape(v, (fit.chains, -1)) for k, v in found.items() if np.ptp(v) > 0}
    if not varying or fit.draws < 4:
        raise InputError("The draws are too few, or never vary. Fit with more draws.")
    return varying


@_quiet()
def _by_chain(plot: Any, fit: Fit, names: Sequence[str] | None, **options: Any) -> "Figure":
    from arviz_base import from_dict

    chains = _chains(fit, names)
    # ArviZ restricts variable names, so the user's go straight into the titles.
    groups = {
        "posterior": {f"v{i}": values.astype(float) for i, values in enumerate(chains.values())}
    }
    if "diverging" in fit.stats:
        groups["sample_stats"] = {"diverging": fit.stats["diverging"].astype(bool)}
    layout = _layout(0.3 + 1.7 * -(-len(chains) // 2))
    figure = plot(from_dict(groups), col_wrap=2, **layout, **options).viz["figure"].item()
    for ax, name in zip(figure.axes, chains, strict=False):
        ax.set_title(plain(short(name)), fontsize="medium")
    return figure


def trace(fit: Fit, names: Sequence[str] | None = None) -> "Figure":
    """ArviZ's trace plot of some parameters; by default the leading ones."""
    from arviz_plots import plot_trace

    return _by_chain(plot_trace, fit, names, visuals={"trace": {"width": 0.5, "alpha": 0.7}})


def rank(fit: Fit, names: Sequence[str] | None = None) -> "Figure":
    """ArviZ's rank plot, which compares the chains; by default of the leading parameters."""
    from arviz_plots import plot_rank

    require_fit(fit)
    if fit.chains < 2:
        raise InputError("A rank plot compares chains, and there is one. Fit with chains=4.")
    return _by_chain(plot_rank, fit, names, thin=True)


def _predictive_tree(fit: Fit) -> "DataTree":
    """Observations, replicates and the log likelihood, for at most `MOST_CHECKED` rows."""
    from arviz_base import from_dict
    from scipy.stats import norm

    require_fit(fit)
    rows, sample = shown_rows(fit, MOST_CHECKED, "A predictive check"), fit.sample
    if len(sample.sigma2) < _LEAST_DRAWS or len(rows.y) < 3:
        raise InputError(f"A predictive check needs at least {_LEAST_DRAWS} draws and 3 rows.")
    shape = fit.chains, fit.draws, -1
    mean = fit.model.mean_function(sample.beta, rows.X).T.reshape(shape)
    sd = np.sqrt(sample.sigma2[:, None] / (1.0 if rows.weights is None else rows.weights))
    sd = sd.reshape(shape)
    log_likelihood = norm.logpdf(rows.y, mean, sd)
    groups = {
        # ArviZ takes the draws' efficiency from this group, and needs a variable that varies.
        "posterior": {"fit": log_likelihood.sum(axis=-1)},
        "log_likelihood": {"y": log_likelihood},
        "posterior_predictive": {"y": fit.rng("replicates").normal(mean, sd)},
        "observed_data": {"y": rows.y},
    }
    return from_dict(groups, dims={"y": ["obs"]}, check_conventions=False)


@_quiet()
def predictive_check(fit: Fit) -> "Figure":
    """ArviZ's plot of the response's distribution, among those of data simulated from the fit."""
    from arviz_plots import plot_ppc_dist

    visuals = {
        "title": False,
        "remove_axis": False,
        "predictive_dist": {"color": BLUE, "width": 0.6},
    }
    collection = plot_ppc_dist(
        _predictive_tree(fit), kind="ecdf", num_samples=20, visuals=visuals, **_layout(3.2)
    )
    figure = collection.viz["figure"].item()
    ax = figure.axes[0]
    label_axes(ax, short(fit.model.design.response, 40), "Share of rows below")
    legend(ax, {"observed": ax.lines[-1], "simulated from the fit": ax.lines[0]})
    return figure


@_quiet()
def loo_pit(fit: Fit) -> "Figure":
    """ArviZ's plot of where each response falls in its leave-one-out predictive distribution."""
    from arviz_plots import plot_loo_pit

    visuals = {"title": False, "ecdf_lines": {"color": BLUE}}
    return plot_loo_pit(_predictive_tree(fit), visuals=visuals, **_layout(3.2)).viz["figure"].item()


@_quiet()
def unreliable_rows(fit: Fit) -> int:
    """How many of the rows in `loo_pit` have a Pareto k above ArviZ's limit."""
    from arviz_stats import loo

    warnings.filterwarnings("ignore", "Estimated shape parameter")  # This count says the same.
    result = loo(_predictive_tree(fit), pointwise=True)
    return int((result.pareto_k > result.good_k).sum())
