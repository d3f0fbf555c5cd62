"""Tuning the miner, which is the part of this service that reads feedback and infers preferences.

Its settings are a harness, with its own suites and runner, and are governed like any other.
"""
