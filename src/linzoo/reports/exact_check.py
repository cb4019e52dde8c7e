"""A fit's own draws, checked against the exact posterior where that is quick to find."""

import warnings
from typing import Any

from linzoo.analytic.enumeration import QUICK_COST, enumeration_cost
from linzoo.errors import InputError, LinzooWarning
from linzoo.models import Curve, SpikeSlab
from linzoo.reports.parameters import leading
from linzoo.results import Fit
from linzoo.workflow.check_table import Validation, tabulate
from linzoo.workflow.curve_validation import linear_twin
from linzoo.workflow.reference import Reference

__all__ = ["MOST_COEFFICIENTS", "check_draws", "exact_twin"]

MOST_COEFFICIENTS = 50
"""Each takes several effective sample sizes, so thousands would take longer than the report."""


def exact_twin(fit: Fit) -> Fit:
    """The exact fit of the same model; an `InputError` that says why if there is none."""
    if fit.method == "exact":
        return fit
    model: Any = linear_twin(fit.model) if isinstance(fit.model, Curve) else fit.model
    if isinstance(model, SpikeSlab) and enumeration_cost(model.selection.space) > QUICK_COST:
        raise InputError(
            f"There is no exact answer to check against: {len(model.candidates):,} terms make too "
            "many models to enumerate quickly."
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LinzooWarning)  # The fit has already given them.
        return model.fit("exact", seed=fit.seed)


def check_draws(fit: Fit, exact: Fit) -> Validation:
    """The draws that ``fit`` holds: the leading coefficients, sigma2 and every inclusion."""
    if fit.draws < 4:
        return tabulate({}, [])
    columns = [fit.model.coefficients.index(name) for name in leading(fit, MOST_COEFFICIENTS)]
    return tabulate({fit.method: Reference(exact, sorted(columns)).fit_checks(fit)}, [])
