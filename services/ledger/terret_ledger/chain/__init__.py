"""The hash chain, which is the ledger's event log: how it is stored, verified, appended to and signed."""
