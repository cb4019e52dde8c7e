"""What comes after a fit: validation, comparison, sensitivity and storage."""

from linzoo.workflow.check_table import Validation
from linzoo.workflow.comparison import compare
from linzoo.workflow.constants import constant_study
from linzoo.workflow.prior_sensitivity import Sensitivity, sensitivity
from linzoo.workflow.ridge import ridge_path
from linzoo.workflow.saving import load, save
from linzoo.workflow.validation import validate

__all__ = [
    "Sensitivity",
    "Validation",
    "compare",
    "constant_study",
    "load",
    "ridge_path",
    "save",
    "sensitivity",
    "validate",
]
