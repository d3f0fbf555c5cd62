"""What people can ask of the proposer, through its API or on a page."""
