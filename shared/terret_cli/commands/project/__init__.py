"""Commands that create, apply and run a project."""
