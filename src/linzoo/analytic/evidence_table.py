"""`Shrinkage`'s results, tabulated so that compiled kernels can look them up.

Every Bayes factor depends only on a model's size k and on u = 1 - R^2. Each is smooth in the log of
x = u / (1 - u + margin), so the leading bits of x pick a piece and a polynomial does the rest.
"""

from typing import NamedTuple

import numpy as np

from linzoo.analytic.arrays import Floats
from linzoo.analytic.reduction import UNEXPLAINED_FLOOR
from linzoo.analytic.shrinkage import Shrinkage
from linzoo.priors import EmpiricalBayes, Robust

__all__ = ["EvidenceTable", "Tabulator"]

_ORDER = 8
_POINTS = np.polynomial.chebyshev.chebpts1(_ORDER) / 2
_OCTAVES = 4  # Pieces are computed this many doublings of x at a time.


class EvidenceTable(NamedTuple):
    """Functions of (selected columns, u), for u of at least ``least``.

    ``pieces`` is (function, k, piece, coefficient). Function 0 is the log evidence. Any others are
    E[s], Var[s], E[s S], E[S] and E[S^2], where s = g / (1 + g) and sigma2 = S / chi-square.

    For a fixed g there is a quicker form, used unless ``power`` is 0:
    log evidence = level + per_column k - power log(u + offset). ``leading_bit`` is that of the
    integer 2 power, and ``greatest_base`` is the most that can be raised to the power safely.
    """

    pieces: Floats
    stretch: Floats
    margin: float
    dropped_bits: int
    top_piece: int
    least: float
    power: float
    offset: float
    per_column: float
    level: float
    leading_bit: int
    greatest_base: float


class Tabulator:
    """Builds tables, and extends them as a sampler reaches larger models and closer fits.

    With ``prior_only`` every model has the same evidence, so an engine explores the model prior.
    """

    def __init__(
        self, shrinkage: Shrinkage, always: int, *, moments: bool = False, prior_only: bool = False
    ) -> None:
        self.shrinkage, self.always = shrinkage, always
        self.moments, self.prior_only = moments, prior_only
        self.margin = 2.0 ** -np.ceil(np.log2(4 * shrinkage.m))
        # The interpolation error grows with the number of rows.
        self.piece_bits = 3 if shrinkage.m < 300 else 4
        self._blocks: dict[tuple[int, int], Floats] = {}

    @property
    def monotone(self) -> bool:
        """Whether evidence is known to fall as k or u grows, which bounds a subtree's mass."""
        rule = self.shrinkage
        exact_optimum = rule.nu0 == 0 or not isinstance(rule.g, EmpiricalBayes)
        known = exact_optimum and not (rule.per_model_noise or isinstance(rule.g, Robust))
        return known and not self.prior_only

    def table(self, most_columns: int, least_unexplained: float) -> EvidenceTable:
        """A table for models of up to that many selected columns, and fits up to that close."""
        law = self._power_law()
        top = 2 / self.margin
        least = max(least_unexplained / 1.01, UNEXPLAINED_FLOOR)
        blocks = int(np.log2(top * (1 + self.margin) / least) // _OCTAVES) + 1
        sizes = range(most_columns + 1)
        if law[0] > 0 and not self.moments:
            pieces, least = np.zeros((1, len(sizes), 1, _ORDER)), UNEXPLAINED_FLOOR
        else:
            rows = [np.hstack([self._block(k, b) for b in range(blocks)]) for k in sizes]
            pieces = np.ascontiguousarray(np.stack(rows, axis=1))
        dropped = 52 - self.piece_bits
        top_piece = int(np.float64(top).view(np.int64) >> dropped) - 1
        kinked = isinstance(self.shrinkage.g, EmpiricalBayes)
        stretch = np.array(
            [self._stretch(k + self.always) for k in sizes] + [1.0] if kinked else []
        )
        limits = 1 << int(law[0]).bit_length(), float(np.exp(600 / max(law[0], 1)))
        return EvidenceTable(pieces, stretch, self.margin, dropped, top_piece, least, *law, *limits)

    def _power_law(self) -> tuple[float, float, float, float]:
        """Read the fixed-g form's constants off the function itself."""
        rule, one = self.shrinkage, np.ones(1)
        if self.prior_only:
            return 1.0, 2.0**64, 0.0, 64 * float(np.log(2))  # u is lost beside this offset.
        if not isinstance(rule.g, float) or rule.per_model_noise or rule.df % 1 or rule.df < 2:
            return 0.0, 0.0, 0.0, 0.0
        offset = float(rule.sum_of_squares(0, 0 * one, rule.g * one)[0]) * (1 + 1 / rule.g)
        empty, single = (float(rule.nodes(self.always + k, one).log_evidence[0]) for k in (0, 1))
        return rule.df / 2, offset, single - empty, empty + rule.df / 2 * float(np.log1p(offset))

    def _stretch(self, k: int) -> float:
        """A factor on x that puts the kink of empirical Bayes, at F = 1, between two pieces."""
        if not isinstance(self.shrinkage.g, EmpiricalBayes) or k == 0:
            return 1.0
        explained = k / self.shrinkage.m
        return float(2 ** (-np.log2((1 - explained) / (explained + self.margin)) % 1))

    def _block(self, selected: int, block: int) -> Floats:
        if (selected, block) not in self._blocks:
            k, per_octave = selected + self.always, 2**self.piece_bits
            octaves = 2.0 ** -(np.arange(_OCTAVES) + _OCTAVES * block) / self.margin
            within = 1 + (np.arange(per_octave)[::-1, None] + 0.5 + _POINTS) / per_octave
            x = np.multiply.outer(octaves, within).ravel() / self._stretch(k)
            values = self._values(k, x * (1 + self.margin) / (1 + x)).reshape(-1, _ORDER)
            # Solving for the departure from one value keeps large logs from costing digits.
            fitted = np.linalg.solve(
                np.vander(_POINTS, increasing=True), (values - values[:, :1]).T
            ).T
            fitted[:, 0] += values[:, 0]
            self._blocks[selected, block] = fitted.reshape(-1, _OCTAVES * per_octave, _ORDER)
        return self._blocks[selected, block]

    def _values(self, k: int, u: Floats) -> Floats:
        weights, g, log_evidence = self.shrinkage.nodes(k, u)
        if not self.moments:
            return log_evidence
        # S is linear in the discount 1 - s, so two moments of that give all the others.
        discount = 1 / (1 + (g if g.shape[1] == 1 else g[:1]))
        mean = np.vecdot(weights, discount)
        variance = np.maximum(np.vecdot(weights, discount**2) - mean**2, 0)
        sum_of_squares = self.shrinkage.prior_sum_of_squares(k, u) + u + mean * (1 - u)
        shrunken = (1 - mean) * sum_of_squares - variance * (1 - u)
        squared = sum_of_squares**2 + variance * (1 - u) ** 2
        return np.array([log_evidence, 1 - mean, variance, shrunken, sum_of_squares, squared])
