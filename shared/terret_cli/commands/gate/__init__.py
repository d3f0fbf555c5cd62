"""The gate's commands: proposals, releases, status and inspections."""
