"""Exact answers on arrays. Nothing here imports pandas, PyMC or ArviZ."""

from linzoo.analytic.averaging import enumerate_models
from linzoo.analytic.gaussian import semi_conjugate
from linzoo.analytic.ols import least_squares
from linzoo.analytic.penalised import normal_map
from linzoo.analytic.subsets import Candidate
from linzoo.analytic.zellner import g_prior

__all__ = [
    "Candidate",
    "enumerate_models",
    "g_prior",
    "least_squares",
    "normal_map",
    "semi_conjugate",
]
