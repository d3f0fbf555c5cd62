"""Stored runs, the work queue through which a service asks for them, and the worker that makes them."""
