"""Files, formulas, checks and example data sets."""

from linzoo.data import datasets
from linzoo.data.aliasing import without_aliases
from linzoo.data.build import from_arrays, from_formula
from linzoo.data.columns import NumericColumns, numeric_columns
from linzoo.data.design import Design, Encoder, Rows, Term
from linzoo.data.reading import read_chunks, read_table
from linzoo.data.statistics import from_statistics
from linzoo.data.storage import design_from_json, design_to_json
from linzoo.data.tables import as_table

__all__ = [
    "Design",
    "Encoder",
    "NumericColumns",
    "Rows",
    "Term",
    "as_table",
    "datasets",
    "design_from_json",
    "design_to_json",
    "from_arrays",
    "from_formula",
    "from_statistics",
    "numeric_columns",
    "read_chunks",
    "read_table",
    "without_aliases",
]
