"""Reads from dev runs what went wrong, and groups the failures by their cause."""
