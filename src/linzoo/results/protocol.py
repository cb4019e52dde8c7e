"""What a fit needs from the model that made it."""

from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from linzoo.analytic.arrays import Floats
from linzoo.analytic.posterior import Draws
from linzoo.data import Design

__all__ = ["FittedModel"]


class FittedModel(Protocol):
    """The base class in `linzoo.models` says what each of these is."""

    name: ClassVar[str]
    design: Design
    notes: list[str]

    @property
    def coefficients(self) -> tuple[str, ...]: ...

    @property
    def noise_known(self) -> bool: ...

    @property
    def improper(self) -> str | None: ...

    @property
    def log_evidence(self) -> float | None: ...

    @property
    def pymc(self) -> Any: ...

    def declare(self) -> Any: ...

    def describe(self) -> dict[str, str]: ...

    def summary_columns(self) -> pd.DataFrame | None: ...

    def mean_function(self, beta: Any, X: Floats) -> Floats: ...

    def draw_exact(self, fit: Any, rng: np.random.Generator) -> Draws: ...

    def variables(self, fit: Any, rng: np.random.Generator) -> dict[str, Any]: ...

    def coords(self) -> dict[str, Any]: ...
