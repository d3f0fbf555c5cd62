"""`terret preferences`: what is known of a user, and the miner."""
