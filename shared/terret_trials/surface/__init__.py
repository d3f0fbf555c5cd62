"""The editable surface: which files and values a proposal may change."""
