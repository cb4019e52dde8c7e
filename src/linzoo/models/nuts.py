"""NUTS on a model's PyMC declaration, by nutpie."""

from typing import Any

import numpy as np
import nutpie
import pymc as pm

from linzoo.analytic.posterior import Draws
from linzoo.errors import InputError
from linzoo.models.base import Request

__all__ = ["Nuts"]

_STATISTICS = ("diverging", "energy", "depth", "logp", "n_steps", "step_size", "mean_tree_accept")


class Nuts:
    """A declaration, compiled once. ``known_sigma2`` stands in if it has no such variable."""

    def __init__(self, model: pm.Model, start: dict[str, Any], known_sigma2: float) -> None:
        self._compiled = nutpie.compile_pymc_model(model, initial_points=start)
        self._known_sigma2 = known_sigma2

    def sample(self, request: Request, target_accept: float = 0.9) -> tuple[Draws, dict[str, Any]]:
        """The draws, and the sampler's statistics by chain and draw."""
        if request.executor is not None:
            raise InputError("NUTS runs its chains on local threads; leave out executor=.")
        tree = nutpie.sample(
            self._compiled,
            draws=request.draws,
            chains=request.chains,
            seed=int(np.random.SeedSequence(request.seed).generate_state(1)[0]),
            tune=500,
            target_accept=target_accept,
            progress_bar=False,
            save_warmup=False,
        )
        size = request.chains * request.draws
        flat = {
            name: values.to_numpy().reshape(size, *values.shape[2:])
            for name, values in tree["posterior"].dataset.items()
        }
        sample = Draws(
            flat["beta"], flat.get("sigma2", np.full(size, self._known_sigma2)), flat.get("g")
        )
        return sample, {name: tree["sample_stats"][name].to_numpy() for name in _STATISTICS}
