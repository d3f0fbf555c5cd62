"""The ledger: proves what happened, and serves each version that passes its own release checks."""
