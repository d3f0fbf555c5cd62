"""Sends each customer's ticket to the right team."""
