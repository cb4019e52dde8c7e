"""Files, formulas, checks and example data sets."""

from linzoo.data import datasets
from linzoo.data.build import from_arrays, from_formula
from linzoo.data.columns import NumericColumns, numeric_columns
from linzoo.data.design import Design, Encoder, Rows, Term
from linzoo.data.tables import as_table

__all__ = [
    "Design",
    "Encoder",
    "NumericColumns",
    "Rows",
    "Term",
    "as_table",
    "datasets",
    "from_arrays",
    "from_formula",
    "numeric_columns",
]
