"""The proposer's background work."""
