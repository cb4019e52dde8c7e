"""Check samplers, ours or anyone's, and the PyMC declaration, against the exact posterior."""

import warnings
from collections.abc import Sequence
from typing import Any

from linzoo.analytic.enumeration import QUICK_COST, enumeration_cost
from linzoo.errors import InputError, LinzooWarning
from linzoo.models import Curve, Model, SpikeSlab
from linzoo.models.linear import LinearModel
from linzoo.results.limits import MAX_DECLARED
from linzoo.workflow.check_table import Validation, tabulate
from linzoo.workflow.curve_validation import validate_curve
from linzoo.workflow.reference import Reference, arrays_of, identity_check

__all__ = ["validate"]


def validate(
    model: Model,
    idata: Any = None,
    *,
    methods: Sequence[str] | None = None,
    draws: int = 2500,
    chains: int = 4,
    seed: int = 0,
) -> Validation:
    """Compare draws with the exact posterior: means, sds, tails and inclusion probabilities.

    Without ``idata`` it runs each of the model's ``methods`` that makes draws, and checks that the
    PyMC log density less the exact log posterior is the log evidence. With ``idata`` it checks
    those draws instead; their posterior needs ``beta``, and ``sigma2`` or ``sigma``.

    Correct draws fail at most about one time in a hundred.

    A `Curve` that is linear in its parameters is checked in the same way. For any other it checks
    that NUTS converged, and ``.approximation`` shows how far the MAP fit is from it.
    Without ``"nuts"`` among the ``methods``, such a curve has nothing to be checked against.
    """
    if not isinstance(model, LinearModel | Curve):
        raise InputError(
            f"validate takes a model, such as fit.model, not a {type(model).__name__}."
        )
    methods = [methods] if isinstance(methods, str) else methods
    for unknown in set(methods or ()) - {"auto", *model.methods}:
        choices = ", ".join(map(repr, model.methods))
        raise InputError(f"{type(model).__name__} has no method {unknown!r}. Use {choices}.")
    if isinstance(model, SpikeSlab) and enumeration_cost(model.selection.space) > 16 * QUICK_COST:
        return tabulate(
            {},
            [
                f"There is no exact answer: {len(model.candidates):,} terms are too "
                "many to enumerate. See the fit's inclusion_mcse, or validate on fewer terms."
            ],
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LinzooWarning)  # The table is the verdict here.
        if isinstance(model, Curve):
            return validate_curve(model, idata, methods or model.methods, draws, chains, seed)
        reference = Reference(model.fit("exact", draws, chains, seed))
        if idata is not None:
            return tabulate({"idata": reference.checks(*arrays_of(model, idata))}, [])
        return _validate_methods(model, reference, methods)


def _validate_methods(
    model: LinearModel, reference: Reference, methods: Sequence[str] | None
) -> Validation:
    exact, found = reference.fit, {}
    declarable = model.design.stored_rows is not None and len(model.coefficients) <= MAX_DECLARED
    notes = (
        []
        if declarable
        else ["These data have no PyMC declaration, so NUTS and it were not checked."]
    )
    if methods is None:
        methods = [m for m in model.methods if m != "map" and (declarable or m != "nuts")]
    for method in methods:
        fit = (
            exact if method == "exact" else model.fit(method, exact.draws, exact.chains, exact.seed)
        )
        found[method] = reference.fit_checks(fit)
        notes += [f"{method}: {problem}" for problem in fit.problems[:-1]]
    if declarable:
        found["pymc"] = [identity_check(model, exact, model.declare())]
    return tabulate(found, notes)
