"""Calling the user's agent, whichever way it is given, and scoring what comes back."""
