"""ArviZ's diagnostic plots, of as much of a fit as stays legible and quick."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from linzoo.errors import InputError
from linzoo.reports.observations import shown_rows
from linzoo.reports.parameters import draws_of, leading, named, require_fit
from linzoo.reports.plot.canvas import BLUE, ORANGE, WIDTH, label_axes, legend, plain, short
from linzoo.results import Fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

__all__ = ["MOST_CHECKED", "loo_pit", "predictive_check", "rank", "trace"]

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
    """By default four in all: leading coefficients, sigma2 and any model size, if they vary."""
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
def _by_chain(plot: Any, fit: Fit, chains: dict[str, Any], **options: Any) -> "Figure":
    from arviz_base import from_dict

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

    visuals = {"trace": {"width": 0.5, "alpha": 0.7}}
    return _by_chain(plot_trace, fit, _chains(fit, names), visuals=visuals)


def rank(fit: Fit, names: Sequence[str] | None = None) -> "Figure":
    """ArviZ's rank plot, which compares the chains; by default of the leading parameters."""
    from arviz_plots import plot_rank

    require_fit(fit)
    if fit.chains < 2:
        raise InputError("A rank plot compares chains, and there is one. Fit with chains=4.")
    ranks, rng = {}, fit.rng("ties")
    for name, values in _chains(fit, names).items():
        # ArviZ takes ties, such as an excluded term's zeros, for a difference between the chains.
        order = np.lexsort([rng.random(values.size), values.ravel()])
        ranks[name] = order.argsort().reshape(values.shape)
    return _by_chain(plot_rank, fit, ranks, thin=True)


def _predictive_tree(fit: Fit) -> "DataTree":
    """Observations, replicates and the log likelihood, for at most `MOST_CHECKED` rows."""
    from arviz_base import from_dict
    from scipy.stats import norm

    require_fit(fit)
    rows, sample = shown_rows(fit, MOST_CHECKED, "A predictive check"), fit.sample
    if len(sample.sigma2) < _LEAST_DRAWS or len(rows.y) < 3:
        raise InputError(f"A predictive check needs at least {_LEAST_DRAWS} draws and 3 rows.")
    shape = fit.chains, fit.draws, -1
    mean = fit.mean_draws(rows.X).T.reshape(shape)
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

    visuals: Any = {
        "title": False,
        "remove_axis": False,
        "predictive_dist": {"color": BLUE, "width": 0.6},
    }
    collection = plot_ppc_dist(
        _predictive_tree(fit), kind="ecdf", num_samples=20, visuals=visuals, **_layout(3.4)
    )
    figure = collection.viz["figure"].item()
    ax = figure.axes[0]
    label_axes(ax, short(fit.model.design.response, 40), "Share of rows below")
    legend(ax, {"observed": ax.lines[-1], "simulated from the fit": ax.lines[0]})
    return figure


@_quiet()
def loo_pit(fit: Fit) -> "Figure":
    """ArviZ's plot of where each response falls in its leave-one-out predictive distribution.

    Its title counts any rows whose Pareto k is too high for that to be estimated well.
    """
    import arviz_stats
    from arviz_base import from_dict
    from arviz_plots import plot_ecdf_pit

    warnings.filterwarnings("ignore", "Estimated shape parameter")  # The title says the same.
    tree = _predictive_tree(fit)
    # plot_loo_pit would smooth the weights itself, and keep their Pareto k from us.
    loo: Any = arviz_stats.loo(tree, pointwise=True)
    smoothed = {"log_weights": {"y": loo.log_weights}, "pareto_k": {"y": loo.pareto_k}}
    pit = arviz_stats.loo_pit(tree, pareto_pit=True, **smoothed)["y"].to_numpy()
    visuals: Any = {"title": False, "ecdf_lines": {"color": BLUE}}
    values = from_dict({"prior_sbc": {"y": pit[None]}})
    figure = plot_ecdf_pit(values, visuals=visuals, **_layout(3.4)).viz["figure"].item()
    label_axes(figure.axes[0], "LOO-PIT", "Excess share of rows below")
    if shaky := int((loo.pareto_k > loo.good_k).sum()):
        title = f"Only rough: Pareto k is high for {shaky} of {len(pit)} rows"
        figure.axes[0].set_title(title, fontsize="medium", color=ORANGE)
    return figure
