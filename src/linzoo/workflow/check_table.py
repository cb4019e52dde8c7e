"""Many checks, judged together."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from linzoo.results.diagnostics import MIN_ESS
from linzoo.results.printing import Printable, Sheet
from linzoo.workflow.agreement import (
    Check,
)

__all__ = ["Validation", "tabulate"]

_FALSE_ALARMS = 0.003  # Nominal, for the whole table. Estimated errors make the real rate higher.


@dataclass(eq=False, repr=False)
class Validation(Printable):
    """The result of `validate`.

    ``table`` has a row for each ``source`` of draws, ``parameter`` and ``statistic``, with the
    ``exact`` value, the ``estimate``, its ``mcse``, their distance ``z``, the ``ess``, and whether
    that row ``passed``: whether |z| is within ``threshold`` and the ESS is at least 400.
    """

    table: pd.DataFrame
    threshold: float = np.nan
    notes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether there was an exact answer, and every row agreed with it."""
        return len(self.table) > 0 and bool(self.table["passed"].all())

    def sheet(self) -> Sheet:
        """What printing shows."""
        table, tables = self.table, {}
        if len(table):
            tables["By source"] = (
                table.groupby("source", sort=False)
                .agg(
                    checks=("z", "size"),
                    largest_z=("z", lambda z: z.abs().max()),
                    ess=("ess", "min"),
                    passed=("passed", "all"),
                )
                .rename_axis(None)
            )
        if not table["passed"].all():
            tables["Failed checks"] = table[~table["passed"]].head(20)
        rule = {"rule": f"|z| <= {self.threshold:.2f} and ESS >= {MIN_ESS}"} if len(table) else {}
        return Sheet(
            f"Validation {'passed' if self.passed else 'FAILED'}", rule, tables, self.notes
        )


def tabulate(found: dict[str, list[Check]], notes: list[str]) -> Validation:
    """Judge all the checks together, at one threshold that allows for their number."""
    rows = [(source, *check) for source, checks in found.items() for check in checks]
    table = pd.DataFrame(rows, columns=["source", *Check._fields])
    threshold = -float(special.ndtri(_FALSE_ALARMS / 2 / max(len(rows), 1)))
    table["passed"] = (table["z"].abs() <= threshold) & ~(table["ess"] < MIN_ESS)
    return Validation(table, threshold, notes)
