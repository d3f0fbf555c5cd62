"""`terret init` in a repository that already has an agent: what to look for, and one run to try it."""
