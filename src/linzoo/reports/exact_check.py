"""A fit's own draws, checked against the exact posterior where that is quick to find."""

import warnings

from linzoo.analytic.enumeration import QUICK_COST, enumeration_cost
from linzoo.errors import InputError, LinzooWarning
from linzoo.models import SpikeSlab
from linzoo.models.linear import LinearModel
from linzoo.results import Fit
from linzoo.results.summaries import dense
from linzoo.workflow.validation import Reference, Validation, tabulate

__all__ = ["check_draws", "exact_twin"]


def exact_twin(fit: Fit) -> Fit:
    """The exact fit of the same model; an `InputError` that says why if there is none."""
    model = fit.model
    if not isinstance(model, LinearModel):
        raise InputError("There is no exact answer to check against: the model is not linear.")
    if fit.method == "exact":
        return fit
    if isinstance(model, SpikeSlab) and enumeration_cost(model.selection.space) > QUICK_COST:
        raise InputError(
            f"There is no exact answer to check against: {len(model.candidates):,} terms make too "
            "many models to enumerate quickly."
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LinzooWarning)  # The fit has already given them.
        return model.fit("exact", seed=fit.seed)


def check_draws(fit: Fit, exact: Fit) -> Validation:
    """Means, sds, tails and inclusion probabilities of the draws that ``fit`` holds."""
    if fit.draws < 4:
        return tabulate({}, ["There are too few draws to check."])
    shape = fit.chains, fit.draws
    beta, sigma2 = dense(fit.sample.beta).reshape(*shape, -1), fit.sample.sigma2.reshape(shape)
    return tabulate({fit.method: Reference(exact).checks(beta, sigma2)}, [])
