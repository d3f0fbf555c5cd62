"""The gate's background loops, one a file."""
