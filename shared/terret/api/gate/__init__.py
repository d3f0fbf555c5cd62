"""The bodies and replies of the gate's API, by topic."""
