"""Commands that read suites and results, with no stack."""
