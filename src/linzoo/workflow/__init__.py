"""What comes after a fit: validation, comparison, sensitivity and storage."""

from linzoo.workflow.validation import Validation, validate

__all__ = ["Validation", "validate"]
