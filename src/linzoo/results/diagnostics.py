"""ArviZ's MCMC diagnostics, and the verdict on them."""

from collections.abc import Mapping

import numpy as np

from linzoo.analytic.arrays import Floats

__all__ = ["MAX_R_HAT", "MIN_ESS", "convergence_problems", "diagnose", "effective_size"]

MAX_R_HAT = 1.01
MIN_ESS = 400
"""With `MAX_R_HAT`, the thresholds of Vehtari et al. (2021)."""


def _standardised(chains: Floats) -> tuple[Floats, float]:
    """Draws in units of their range, and that range.

    ArviZ takes a spread below 1e-15 for a constant, and squares of huge values overflow.
    """
    unit = float(np.ptp(chains)) or 1.0
    return (chains - chains.mean()) / unit, unit


def effective_size(chains: Floats, method: str = "mean") -> float:
    """The effective sample size of one (chains, draws) array."""
    from arviz_stats.base import array_stats

    return float(array_stats.ess(_standardised(chains)[0], method=method))


def _ess_and_r_hat(chains: Floats) -> tuple[float, float]:
    from arviz_stats.base import array_stats

    with np.errstate(invalid="ignore", divide="ignore"):
        r_hat = float(array_stats.rhat(chains)) if len(chains) > 1 else np.nan
    return effective_size(chains, "bulk"), r_hat


def diagnose(chains: Floats) -> tuple[float, float, float]:
    """The Monte Carlo error of the mean, the bulk ESS and R-hat; NaN for a constant."""
    if np.ptp(chains) == 0 or chains.shape[1] < 4:
        return np.nan, np.nan, np.nan
    scaled, unit = _standardised(chains)
    return unit * scaled.std(ddof=1) / effective_size(scaled) ** 0.5, *_ess_and_r_hat(chains)


def convergence_problems(variables: Mapping[str, Floats], divergences: int = 0) -> list[str]:
    """Sentences on what is wrong with these (chains, draws) arrays; none if all is well."""
    problems = [f"NUTS had {divergences} divergent transitions."] if divergences else []
    if any(values.shape[1] < 4 for values in variables.values()):
        return [*problems, "The chains are too short to judge."]
    found = {name: _ess_and_r_hat(values) for name, values in variables.items()}
    if found:
        name = min(found, key=lambda key: found[key][0])
        if not found[name][0] >= MIN_ESS:
            problems.append(f"The ESS of {name} is {found[name][0]:.0f}, below {MIN_ESS}.")
        name = max(found, key=lambda key: found[key][1])
        if found[name][1] > MAX_R_HAT:
            problems.append(f"R-hat of {name} is {found[name][1]:.3f}, above {MAX_R_HAT}.")
    return problems
