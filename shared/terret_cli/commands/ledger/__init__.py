"""`terret ledger`: verification and history."""
