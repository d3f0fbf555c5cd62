"""The proposer's commands: campaigns and dev runs."""
