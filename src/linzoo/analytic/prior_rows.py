"""A normal prior as extra measurements: root (beta - mean) ~ N(0, I)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from linzoo.analytic.arrays import Bools, Floats
from linzoo.analytic.rank import pseudo_inverse_root
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR, Reduction, triangle
from linzoo.analytic.zellner import response_variance
from linzoo.errors import InputError

__all__ = ["PriorRows", "default_noise_scale", "weak_prior"]

_WEAKNESS = 10.0


class PriorRows(NamedTuple):
    """``mean`` and ``sd`` are (p,), and ``root`` has a row for each prior.

    An sd of inf is a flat prior, and one of 0 fixes the coefficient; neither has a row.
    """

    mean: Floats
    sd: Floats
    root: Floats

    @property
    def measured(self) -> Bools:
        """The coefficients that have a row."""
        return np.isfinite(self.sd) & (self.sd > 0)

    @property
    def log_determinant(self) -> float:
        """log |root|, over the coefficients that have a row."""
        return float(np.log(np.diag(self.root[:, self.measured])).sum())

    def without_fixed(self, reduction: Reduction) -> Reduction:
        """The regression that is left when the fixed coefficients' part is taken from y."""
        fixed = self.sd == 0
        if not fixed.any():
            return reduction
        intercept = reduction.intercept and not fixed[0]
        shift = reduction.shift if intercept else np.zeros(reduction.p + 1)
        both = np.vstack([shift, reduction.shifted_by(shift)])
        both[:, -1] -= both[:, :-1][:, fixed] @ self.mean[fixed]
        both = both[:, np.append(~fixed, True)]
        return Reduction(triangle(both[1:]), both[0], reduction.n, reduction.log_weight, intercept)

    @classmethod
    def independent(cls, mean: Floats, sd: Floats) -> "PriorRows":
        measured = np.flatnonzero(np.isfinite(sd) & (sd > 0))
        root = np.zeros((len(measured), len(sd)))
        root[np.arange(len(measured)), measured] = 1 / sd[measured]
        return cls(mean, sd, root)

    @classmethod
    def from_covariance(
        cls, mean: ArrayLike, covariance: ArrayLike, names: Sequence[str]
    ) -> "PriorRows":
        """From a covariance matrix, a vector of variances or one variance.

        An infinite variance is a flat prior, and a zero one fixes the coefficient.
        """
        centre, cov = _shaped(mean, covariance, len(names))
        variance = cov if cov.ndim == 1 else np.diag(cov)
        if not (variance >= 0).all() or not np.isfinite(centre).all():
            j = np.flatnonzero(~(variance >= 0) | ~np.isfinite(centre))[0]
            raise InputError(
                f"The prior on {names[j]!r} needs a finite mean and a positive variance, not "
                f"{centre[j]:g} and {variance[j]:g}: prior_cov must be positive definite."
            )
        prior = cls.independent(centre, np.sqrt(variance))
        if cov.ndim == 1:
            return prior
        block, sd = np.ix_(prior.measured, prior.measured), prior.sd[prior.measured]
        correlation = cov[block] / np.outer(sd, sd)
        if not np.allclose(correlation, correlation.T, rtol=0, atol=1e-8):
            raise InputError("prior_cov must be finite and symmetric.")
        if np.count_nonzero(cov) - np.count_nonzero(variance) > np.count_nonzero(cov[block]) - len(
            sd
        ):
            raise InputError("In prior_cov, a fixed or flat coefficient cannot have a covariance.")
        try:
            lower = np.linalg.cholesky(correlation)
        except np.linalg.LinAlgError:
            direction = abs(np.linalg.eigh(correlation)[1][:, 0])
            culprits = np.asarray(names)[prior.measured][direction > 0.3 * direction.max()]
            raise InputError(
                f"prior_cov is not positive definite: check the entries among {culprits.tolist()}."
            ) from None
        return prior._replace(root=solve_triangular(lower, prior.root, lower=True))


def _shaped(mean: ArrayLike, covariance: ArrayLike, p: int) -> tuple[Floats, Floats]:
    try:
        centre = np.broadcast_to(np.asarray(mean, dtype=float), p).copy()
        cov = np.array(covariance, dtype=float)
        if cov.shape in ((), (p,), (p, p)):
            return centre, cov if cov.ndim else np.full(p, cov)
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"With {p} coefficients (any intercept comes first), prior_mean must hold {p} numbers and "
        f"prior_cov must be a {p} x {p} matrix or {p} variances."
    )


def weak_prior(reduction: Reduction) -> PriorRows:
    """Independent priors ten times wider than any coefficient that the data could give.

    No least-squares slope exceeds sd(y) / sd(x | other columns), by the Cauchy-Schwarz inequality.
    The usual sd(y) / sd(x) is no such bound once columns are correlated.
    """
    first, lengths = int(reduction.intercept), reduction.lengths
    inflation = np.maximum(np.linalg.norm(pseudo_inverse_root(reduction), axis=1), 1)
    mean, sd = np.zeros(reduction.p), np.empty(reduction.p)
    spread = np.where(lengths[first:-1] > 0, lengths[first:-1], lengths[0] * first or 1)
    sd[first:] = _WEAKNESS * lengths[-1] / spread * inflation
    if first:
        mean[0] = reduction.means[-1]
        reach = np.linalg.norm(reduction.means[1:-1] * sd[1:])
        sd[0] = np.hypot(_WEAKNESS * lengths[-1] / lengths[0], reach)
    return PriorRows.independent(mean, sd)


def default_noise_scale(reduction: Reduction) -> tuple[float, int]:
    """RSS / (n - rank) of least squares, or var(y) where there is no residual; and n - rank."""
    first, lengths = int(reduction.intercept), reduction.lengths
    root = pseudo_inverse_root(reduction)
    df = reduction.n - first - root.shape[1]
    if df <= 0:
        return response_variance(reduction), 0
    spread = np.where(lengths[first:-1] > 0, lengths[first:-1], 1)
    span = np.linalg.qr(reduction.factor[first:, first:-1] / spread @ root)[0]
    y = reduction.factor[first:, -1]
    residual = y - span @ (span.T @ y)
    floor = UNEXPLAINED_FLOOR * float(lengths[-1] ** 2 or 1)
    return max(float(residual @ residual), floor) / df, df
