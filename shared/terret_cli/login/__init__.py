"""Signing in to a deployment's identity provider, and keeping the token fresh."""
