"""The zoo: one file for each model."""

from linzoo.models.base import Model
from linzoo.models.curve import Curve
from linzoo.models.g_prior import GPrior
from linzoo.models.least_squares import backward_elimination, ols
from linzoo.models.normal_prior import NormalPrior
from linzoo.models.semi_conjugate import SemiConjugate
from linzoo.models.spike_slab import SpikeSlab

__all__ = [
    "MODELS",
    "Curve",
    "GPrior",
    "Model",
    "NormalPrior",
    "SemiConjugate",
    "SpikeSlab",
    "backward_elimination",
    "ols",
]

MODELS: dict[str, type[Model]] = {
    model.name: model for model in (SpikeSlab, GPrior, SemiConjugate, NormalPrior, Curve)
}
"""Each model by the name that the command line and saved fits use."""
