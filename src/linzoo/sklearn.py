"""The linear models as scikit-learn regressors. They need the ``sklearn`` extra."""

__all__ = [
    "GPriorRegressor",
    "NormalPriorRegressor",
    "SemiConjugateRegressor",
    "SpikeSlabRegressor",
]

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from linzoo.analytic.arrays import Bools, Floats
from linzoo.models import GPrior, NormalPrior, SemiConjugate, SpikeSlab
from linzoo.models.linear import LinearModel
from linzoo.priors import GChoice, ModelPrior, require_number

_NOT_PRIORS = (
    "fit_intercept",
    "method",
    "draws",
    "chains",
    "random_state",
    "threshold",
    "tolerance",
)


@dataclass(eq=False, repr=False, kw_only=True)
class _Regressor(RegressorMixin, BaseEstimator):
    """A subclass's fields are its model's options, where None stands for the model's default."""

    _model: ClassVar[type[LinearModel]]

    fit_intercept: bool = True
    method: str = "auto"
    draws: int = 1000
    chains: int = 4
    random_state: Any = None

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Set ``result_`` (the linzoo fit), and the posterior means ``coef_`` and ``intercept_``.

        ``weights`` are precisions. They are not ``sample_weight``, which counts repeats of a row.
        """
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        names, params = self._names(), self.get_params(deep=False)
        options = {k: v for k, v in params.items() if k not in _NOT_PRIORS and v is not None}
        weights = None if weights is None else np.asarray(weights)
        model = self._model.from_arrays(X, y, names, self.fit_intercept, weights=weights, **options)
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.result_ = fit = model.fit(
            self.method, self.draws, self.chains, seed, params.get("tolerance", 0.01)
        )
        means = fit.sample.beta.mean(axis=0) if fit.exact is None else fit.exact.location
        means = fit.mode.to_numpy() if fit.method == "map" and hasattr(fit, "mode") else means
        self.coef_ = self._by_feature(pd.Series(means, model.coefficients))
        self.intercept_ = float(means[0]) if self.fit_intercept else 0.0
        return self

    def _names(self) -> list[str]:
        default = [f"x{j}" for j in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", default))

    def _by_feature(self, values: pd.Series) -> Floats:
        """Zero for a constant feature, which the model leaves out."""
        return values.reindex(self._names(), fill_value=0.0).to_numpy(copy=True)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The posterior mean, and if asked the sd of a new response (of weight one)."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        mean = X @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        return mean, self.result_.predict(X, interval="eti", weights=1.0)["sd"].to_numpy(copy=True)


@dataclass(eq=False, repr=False, kw_only=True)
class _GRegressor(_Regressor):
    g: GChoice | None = None
    nu0: float = 0
    sigma0_sq: float | None = None
    shrink_intercept: bool = False
    controls: Sequence[str] = ()


@dataclass(eq=False, repr=False, kw_only=True)
class _NormalRegressor(_Regressor):
    priors: Any = None
    prior_mean: Any = None
    prior_cov: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class GPriorRegressor(_GRegressor):
    """`linzoo.GPrior`, with its options."""

    _model = GPrior

    prior_mean: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class SemiConjugateRegressor(_NormalRegressor):
    """`linzoo.SemiConjugate`, with its options."""

    _model = SemiConjugate

    nu0: float = 1
    sigma0_sq: float | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class NormalPriorRegressor(_NormalRegressor):
    """`linzoo.NormalPrior`, with its options."""

    _model = NormalPrior

    ridge: float | None = None
    sigma: float | None = None
    fixed: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class SpikeSlabRegressor(SelectorMixin, _GRegressor):
    """`linzoo.SpikeSlab`, with its options. ``predict`` averages over models.

    It is also a feature selector: ``transform`` keeps the features whose inclusion probability,
    in ``inclusion_``, is above ``threshold``.
    """

    _model = SpikeSlab

    model_prior: ModelPrior | None = None
    max_size: int | None = None
    always: Sequence[str] = ()
    tolerance: float = 0.01
    threshold: float = 0.5

    @property
    def inclusion_(self) -> Floats:
        """Each feature's posterior probability of being in the model."""
        check_is_fitted(self)
        fit: Any = self.result_
        return self._by_feature(fit.inclusion.reindex(fit.model.coefficients, fill_value=1.0))

    def _get_support_mask(self) -> Bools:
        return self.inclusion_ > require_number("threshold", self.threshold, 0, 1)
