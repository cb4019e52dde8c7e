"""The coefficients under model averaging: exact moments, marginals and draws."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from linzoo.analytic.arrays import Floats, Ints
from linzoo.analytic.enumeration import enumerate_selection, exact_prior
from linzoo.analytic.inputs import reduce_arrays
from linzoo.analytic.marginals import (
    InverseGammaMixture,
    Marginal,
    Point,
    SpikeAndSlab,
    StudentMixture,
)
from linzoo.analytic.model_average import ModelAverage, distinct, term_lists
from linzoo.analytic.posterior import Draws, Posterior, inverse_gamma_moments
from linzoo.analytic.quadrature import gauss_rule
from linzoo.analytic.subsets import Candidate, Selection, pose_selection
from linzoo.analytic.zellner import flat_columns
from linzoo.priors import BetaBinomial, GChoice, ModelPrior, ZellnerSiow, resolve_g

__all__ = ["AveragedPosterior", "Enumerated", "draw_coefficients", "enumerate_models"]

_G_NODES = 4


def draw_coefficients(
    selection: Selection, models: Sequence[Ints], rng: np.random.Generator
) -> Draws:
    """One exact draw of (beta, sigma2, g) given each model. ``beta`` is a sparse matrix."""
    unique, which = distinct(models)
    head, size = selection.head, len(models)
    g, sigma2 = np.empty(size), np.empty(size)
    entries = []
    for fits in selection.refit(unique):
        mine = np.flatnonzero(np.isin(which, fits.which))
        fit = np.searchsorted(fits.which, which[mine])
        k = fits.columns.shape[1]
        g[mine], relative = selection.shrinkage.draw(
            rng, selection.always + k, fits.unexplained[fit]
        )
        sigma2[mine] = selection.total * relative
        shrink = (g[mine] / (1 + g[mine]))[:, None]
        noise = np.matvec(fits.root[fit], rng.standard_normal((len(mine), k)))
        values = shrink * fits.estimate[fit] + np.sqrt(shrink * sigma2[mine, None]) * noise
        entries.append((values.ravel(), np.repeat(mine, k), fits.columns[fit].ravel()))
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    slopes = csr_array((values, (rows, columns)), (size, len(selection.columns)))

    shrink = np.where(selection.shrunk, (g / (1 + g))[:, None], 1.0)
    theta = shrink * head.projections + np.sqrt(shrink * sigma2[:, None]) * rng.standard_normal(
        shrink.shape
    )
    fixed = theta @ head.basis.T - slopes @ head.loadings.T
    rows = np.append(rows, np.repeat(np.arange(size), len(head.columns)))
    columns = np.append(selection.columns[columns], np.tile(head.columns, size))
    return Draws(
        csr_array((np.append(values, fixed), (rows, columns)), (size, selection.p)), sigma2, g
    )


class _Components(NamedTuple):
    """By (model, g node): ``weights``, s and S. By (model, coefficient): the rest.

    Given both, a coefficient is Student t with location base + s slope, and squared scale
    (flat_variance + s variance) S / df.
    """

    weights: Floats
    shrink: Floats
    sum_of_squares: Floats
    slope: Floats
    variance: Floats


class AveragedPosterior(Posterior):
    """The posterior after an enumeration that kept its moments.

    Marginals mix the models that the enumeration kept, with the drawn models standing in for any
    others. At most ``resolution`` of them are used at once: the lightest are thinned evenly.
    """

    def __init__(self, selection: Selection, average: ModelAverage, resolution: int = 256) -> None:
        assert average.moments is not None
        self.selection, self.average, self.moments = selection, average, average.moments
        self.resolution = resolution
        self.df = self.tail_df = selection.shrinkage.df
        head = selection.head
        # beta = base + mixing @ (s, normalised coefficients), plus the head's own noise.
        self._base, self._mixing = (
            np.zeros(selection.p),
            np.zeros((selection.p, len(self.moments.mean))),
        )
        self._base[head.columns] = head.basis @ (head.projections * (1 - selection.shrunk))
        self._mixing[head.columns, 0] = head.basis @ (head.projections * selection.shrunk)
        units = np.sqrt(selection.total) / selection.lengths
        self._mixing[selection.columns, 1:] = np.diag(units)
        self._mixing[head.columns, 1:] = -head.loadings * units

    @cached_property
    def location(self) -> Floats:
        return self._base + self._mixing @ self.moments.mean

    @cached_property
    def _head_root(self) -> Floats:
        selection, root = self.selection, np.zeros((self.selection.p, len(self.selection.shrunk)))
        shrunken, plain = selection.total * self.moments.noise[0], self.sigma2_moments[0]
        variance = np.where(selection.shrunk, shrunken, plain) if self.df > 2 else np.inf
        root[selection.head.columns] = (
            np.where(selection.head.basis, np.sqrt(variance), 0) * selection.head.basis
        )
        return root

    @cached_property
    def sd(self) -> Floats:
        variance = np.vecdot(self._mixing @ self.moments.covariance, self._mixing)
        return np.sqrt(np.maximum(variance, 0) + (self._head_root**2).sum(axis=1))

    @cached_property
    def covariance_root(self) -> Floats | None:
        spread = np.sqrt(np.maximum(np.diag(self.moments.covariance), 1e-300))
        values, vectors = np.linalg.eigh(self.moments.covariance / spread / spread[:, None])
        # A covariance matrix squares the condition number, and then loses its small directions.
        if self.df <= 2 or np.sum(values < 1e-10) > np.sum(spread <= 1e-150):
            return None
        root = spread[:, None] * vectors * np.sqrt(np.maximum(values, 0))
        return np.hstack([self._mixing @ root, self._head_root])

    @property
    def sigma2_moments(self) -> tuple[float, float]:
        mean, sd = inverse_gamma_moments(self.df, *self.moments.noise[1:])
        return mean * self.selection.total, sd * self.selection.total

    def _weighted_models(self) -> tuple[list[Ints], Floats]:
        kept = self.average.best_probability
        if kept.sum() > 1 - 1e-12:
            return term_lists(self.average.best), kept
        models, which = distinct(term_lists(self.average.best) + term_lists(self.average.drawn))
        weights = np.bincount(which).astype(float)
        weights[len(kept) :] *= max(1 - kept.sum(), 0) / max(weights[len(kept) :].sum(), 1)
        weights[: len(kept)] = kept
        return models, weights

    @cached_property
    def _components(self) -> _Components:
        selection, head = self.selection, self.selection.head
        models, probability = self._weighted_models()
        by_node, by_coefficient = (
            np.zeros((3, len(models), _G_NODES)),
            np.zeros((2, len(models), selection.p)),
        )
        parts = _Components(*by_node, *by_coefficient)
        for fits in selection.refit(models):
            k, rows = selection.always + fits.columns.shape[1], fits.which[:, None]
            weights, g, _ = selection.shrinkage.nodes(k, fits.unexplained)
            if g.shape[1] > 1:
                weights, discount = gauss_rule(weights, 1 / (1 + g), _G_NODES)
                g = np.maximum(1 / discount - 1, 1e-14)
            parts.weights[fits.which, : g.shape[1]] = weights * probability[rows]
            parts.shrink[fits.which] = g / (1 + g)
            parts.sum_of_squares[fits.which] = selection.shrinkage.sum_of_squares(
                k, fits.unexplained[:, None], g
            )
            parts.slope[rows, selection.columns[fits.columns]] = fits.estimate
            parts.variance[rows, selection.columns[fits.columns]] = (fits.root**2).sum(axis=2)
            loadings = head.loadings.T[fits.columns].transpose(0, 2, 1)
            parts.slope[rows, head.columns] = self._mixing[head.columns, 0] - np.matvec(
                loadings, fits.estimate
            )
            own = head.basis**2 @ selection.shrunk
            parts.variance[rows, head.columns] = own + ((loadings @ fits.root) ** 2).sum(axis=2)
        return parts

    def _thinned(self, among: Ints) -> tuple[Ints, Floats]:
        """Systematic resampling of the light models; the heavy ones keep their own weights."""
        weights = self._components.weights[among]
        mass = weights.sum(axis=1)
        if len(among) <= self.resolution:
            return among, weights
        ordered = np.sort(mass)[::-1]
        share = np.cumsum(ordered[::-1])[::-1][: self.resolution] / np.arange(
            self.resolution, 0, -1
        )
        level = share[np.argmax(ordered[: self.resolution] <= share)]
        light = mass <= level
        picked = np.diff(np.floor(np.cumsum(mass * light) / level + 0.5), prepend=0) > 0
        kept = picked | ~light
        return among[kept], weights[kept] * np.maximum(level / mass[kept], 1)[:, None]

    @cached_property
    def sigma2(self) -> Marginal:
        models, weights = self._thinned(np.flatnonzero(self._components.weights.any(axis=1)))
        rate = self._components.sum_of_squares[models] * self.selection.total / 2
        return InverseGammaMixture(weights.ravel(), self.df / 2, rate.ravel())

    def marginal(self, column: int) -> Marginal:
        selection, parts = self.selection, self._components
        in_head = selection.head.columns == column
        flat_variance = np.sum(selection.head.basis[in_head] ** 2 * (1 - selection.shrunk))
        present = (parts.variance[:, column] + flat_variance > 0) & parts.weights.any(axis=1)
        if not present.any():
            return Point(0.0)
        models, weights = self._thinned(np.flatnonzero(present))
        shrink, noise = (
            parts.shrink[models],
            parts.sum_of_squares[models] * selection.total / self.df,
        )
        loc = self._base[column] + shrink * parts.slope[models, column, None]
        scale = np.sqrt((flat_variance + shrink * parts.variance[models, column, None]) * noise)
        slab = StudentMixture(weights.ravel(), loc.ravel(), scale.ravel(), self.df)
        if in_head.any():
            return slab
        inclusion = np.repeat(self.average.inclusion, selection.space.widths)
        return SpikeAndSlab(float(inclusion[selection.columns == column][0]), slab)


class Enumerated(NamedTuple):
    """The result of `enumerate_models`. ``models`` is (models, terms), most probable first.

    ``mean`` and ``sd`` are by column of X, and are None beyond 25 or 26 terms.
    """

    inclusion: Floats
    log_evidence: float
    sizes: Floats
    models: Ints
    probability: Floats
    mean: Floats | None
    sd: Floats | None


def enumerate_models(
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    terms: Sequence[Candidate] | None = None,
    g: GChoice = ZellnerSiow(),
    model_prior: ModelPrior = BetaBinomial(1, 1),
    nu0: float = 0.0,
    sigma0_sq: float | None = None,
    shrink_intercept: bool = False,
    controls: Sequence[int] = (),
    max_size: int | None = None,
) -> Enumerated:
    """Average exactly over every subset of the terms.

    ``X`` has a first column of ones if there is an intercept. By default each other column is a
    term, unless it is among the ``controls``; columns that ``terms`` leaves out are in every model.
    The other options are those of `linzoo.SpikeSlab`.
    """
    reduction = reduce_arrays(X, y, weights)
    flat = flat_columns(reduction.intercept, shrink_intercept, controls)
    if terms is None:
        terms = [
            Candidate(str(j), [j]) for j in range(reduction.intercept, reduction.p) if j not in flat
        ]
    selection = pose_selection(
        reduction,
        terms,
        g=resolve_g(g, reduction.n, reduction.p - len(flat)),
        flat=flat,
        model_prior=model_prior,
        max_size=max_size,
        nu0=nu0,
        sigma0_sq=sigma0_sq,
    )
    average = enumerate_selection(selection, 1, np.random.SeedSequence(0))
    posterior = AveragedPosterior(selection, average) if average.moments else None
    return Enumerated(
        average.inclusion,
        average.log_total + selection.log_constant - exact_prior(selection).log_total,
        average.sizes,
        average.best.toarray(),
        average.best_probability,
        posterior.mean if posterior else None,
        posterior.sd if posterior else None,
    )
