"""The operator's commands: repairs, tokens and hosting."""
