"""Bayesian linear regression in which every sampler is checked against an exact answer."""

from importlib.metadata import version

from linzoo import analytic
from linzoo.data import datasets, read_table
from linzoo.errors import ConvergenceWarning, DataWarning, InputError, LinzooWarning, PriorWarning
from linzoo.models import (
    Curve,
    GPrior,
    NormalPrior,
    SemiConjugate,
    SpikeSlab,
    backward_elimination,
    ols,
)
from linzoo.priors import (
    Bernoulli,
    BetaBinomial,
    EmpiricalBayes,
    HyperG,
    HyperGN,
    Normal,
    Robust,
    Uniform,
    ZellnerSiow,
)
from linzoo.reports import plot, report
from linzoo.results import Fit
from linzoo.workflow import compare, constant_study, load, ridge_path, save, sensitivity, validate

__version__ = version("linzoo")

__all__ = [
    "Bernoulli",
    "BetaBinomial",
    "ConvergenceWarning",
    "Curve",
    "DataWarning",
    "EmpiricalBayes",
    "Fit",
    "GPrior",
    "HyperG",
    "HyperGN",
    "InputError",
    "LinzooWarning",
    "Normal",
    "NormalPrior",
    "PriorWarning",
    "Robust",
    "SemiConjugate",
    "SpikeSlab",
    "Uniform",
    "ZellnerSiow",
    "analytic",
    "backward_elimination",
    "compare",
    "constant_study",
    "datasets",
    "load",
    "ols",
    "plot",
    "read_table",
    "report",
    "ridge_path",
    "save",
    "sensitivity",
    "validate",
]
