"""What keeps a run apart from the machine and from other runs."""
