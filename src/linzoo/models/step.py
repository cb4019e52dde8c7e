"""Our Gibbs samplers as a PyMC step method."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep, StepMethodState
from pytensor.graph.traversal import ancestors

from linzoo.errors import InputError
from linzoo.models.declaration import to_point

if TYPE_CHECKING:
    from linzoo.models.linear import LinearModel

__all__ = ["ConditionalStep"]


class ConditionalStep(BlockedStep):
    """Updates a linzoo model's variables from their conditionals, by ``owner.transition``."""

    name, default_tune_steps = "linzoo", 200
    _state_class = StepMethodState

    def __init__(
        self, vars: Sequence[Any], owner: "LinearModel", *, model: pm.Model, rng: Any = None
    ) -> None:
        self.owner, self.model, self.variables = owner, model, list(vars)
        self.rng = np.random.default_rng(rng)
        self._values = [model.rvs_to_values[variable] for variable in vars]
        self._check()

    @property
    def vars(self) -> list[Any]:
        """The value variables.

        ``pm.sample`` reads this before it starts any process, so the model is checked here: it may
        have been changed since the step was made.
        """
        self._check()
        return self._values

    def _check(self) -> None:
        model, rows = self.model, self.owner.design.rows("A PyMC step")
        for name, original in (("X", rows.X), ("weights", rows.weights)):
            if original is not None and not np.array_equal(
                model[name].get_value(borrow=True), original
            ):
                raise InputError(
                    f"{name} was changed by set_data, but this step samples given the original "
                    "data. Set it back, or build a new linzoo model on the new data."
                )
        ours = {*self.variables, model["y"]}
        added = [v for v in (*model.basic_RVs, *model.potentials) if v not in ours]
        for variable in added:
            # y is observed, so whatever depends on it alone says nothing of our variables.
            if set(self.variables).intersection(ancestors([variable], blockers=[model["y"]])):
                raise InputError(
                    f"{variable.name!r} depends on the regression's own variables, which changes "
                    "their conditionals, so this step would sample the wrong posterior. Leave out "
                    "step= to use PyMC's samplers, or make it a pm.Deterministic."
                )

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        values = {}
        for variable, held in zip(self.variables, self._values, strict=True):
            transform, value = self.model.rvs_to_transforms[variable], point[held.name]
            values[variable.name] = transform.backward(value) if transform else value
        moved = self.owner.transition(values, self.rng)
        return point | to_point(self.model, self.variables, moved), [{}]
