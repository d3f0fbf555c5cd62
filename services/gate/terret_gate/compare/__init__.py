"""Results that other tools recorded, read and judged with no stack."""

from terret_gate.compare.comparison import Report, compare
from terret_gate.compare.files import read_results
from terret_gate.compare.harm import check_for_harm
from terret_gate.compare.summary import markdown

__all__ = ["Report", "check_for_harm", "compare", "markdown", "read_results"]
