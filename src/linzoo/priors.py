"""Priors, as frozen values. The mathematics that uses them is in `analytic`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from linzoo.errors import InputError

__all__ = [
    "Bernoulli",
    "BetaBinomial",
    "EmpiricalBayes",
    "GChoice",
    "GRule",
    "HyperG",
    "HyperGN",
    "ModelPrior",
    "Normal",
    "Robust",
    "Uniform",
    "ZellnerSiow",
    "require_number",
    "resolve_g",
]


def require_number(
    name: str, value: object, low: float = -math.inf, high: float = math.inf
) -> float:
    """``value`` as a float strictly between ``low`` and ``high``, or an `InputError`."""
    if isinstance(value, Real) and not isinstance(value, bool) and low < float(value) < high:
        return float(value)
    limits = [f" above {low:g}"] * math.isfinite(low) + [f" below {high:g}"] * math.isfinite(high)
    raise InputError(f"{name} must be a finite number{' and'.join(limits)}, not {value!r}.")


@dataclass(frozen=True)
class Normal:
    """A normal prior on one coefficient, in that coefficient's units."""

    mean: float
    sd: float

    def __post_init__(self) -> None:
        require_number("A normal prior's mean", self.mean)
        require_number("A normal prior's sd", self.sd, 0)


@dataclass(frozen=True)
class ZellnerSiow:
    """g ~ InverseGamma(1/2, n/2), which is a Cauchy prior on the coefficients."""


@dataclass(frozen=True)
class HyperG:
    """p(g) = (a - 2) / 2 (1 + g)^(-a/2), with a > 2 (Liang et al. 2008)."""

    a: float = 3

    def __post_init__(self) -> None:
        require_number("HyperG's a", self.a, 2)


@dataclass(frozen=True)
class HyperGN:
    """p(g) = (a - 2) / (2n) (1 + g/n)^(-a/2), with a > 2 (Liang et al. 2008)."""

    a: float = 3

    def __post_init__(self) -> None:
        require_number("HyperGN's a", self.a, 2)


@dataclass(frozen=True)
class Robust:
    """1 + g = (n + 1) / c / u^2, for c columns in all and u uniform (Bayarri et al. 2012)."""


@dataclass(frozen=True)
class EmpiricalBayes:
    """g = max(F - 1, 0), from each model's own F statistic."""


@dataclass(frozen=True)
class Uniform:
    """Every admissible model is equally probable."""


@dataclass(frozen=True)
class BetaBinomial:
    """Terms enter independently, with one probability that has a Beta(a, b) prior."""

    a: float = 1
    b: float = 1

    def __post_init__(self) -> None:
        require_number("BetaBinomial's a", self.a, 0)
        require_number("BetaBinomial's b", self.b, 0)


@dataclass(frozen=True)
class Bernoulli:
    """Terms enter independently with probability ``p``: one number, or one for every term."""

    p: float | Mapping[str, float] = 0.5

    def __post_init__(self) -> None:
        if not hasattr(self.p, "keys"):
            require_number("Bernoulli's p", self.p, 0, 1)
            return
        checked = {
            name: require_number(
                f"Bernoulli's p for {name!r} (to force it in, use always=)", p, 0, 1
            )
            for name, p in dict(self.p).items()  # type: ignore[arg-type]
        }
        object.__setattr__(self, "p", checked)


type GRule = float | ZellnerSiow | HyperG | HyperGN | Robust | EmpiricalBayes
type GChoice = GRule | Literal["n", "bric"]
type ModelPrior = Uniform | BetaBinomial | Bernoulli


def resolve_g(g: GChoice, n: int, p: int) -> GRule:
    """Turn ``"n"`` and ``"bric"`` into numbers, for n rows and p candidate columns."""
    if isinstance(g, ZellnerSiow | HyperG | HyperGN | Robust | EmpiricalBayes):
        return g
    if isinstance(g, Real):
        return require_number("g", g, 0)
    if isinstance(g, str) and g in ("n", "bric"):
        return float(n if g == "n" else max(n, p**2))
    raise InputError(
        f"g must be a positive number, 'n', 'bric', ZellnerSiow(), HyperG(), HyperGN(), Robust() "
        f"or EmpiricalBayes(), not {g!r}."
    )
