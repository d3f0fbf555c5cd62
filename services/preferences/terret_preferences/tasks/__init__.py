"""The service's background loops, one to a file."""
