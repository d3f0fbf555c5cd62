"""Event sourcing, written once: deciders, the log that stores their events, snapshots and projections."""
