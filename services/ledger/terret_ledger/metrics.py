"""The ledger's Prometheus metrics."""

from prometheus_client import Gauge

size = Gauge("terret_ledger_entries", "Entries in the log.")
intact = Gauge("terret_chain_ok", "1 unless the chain is known to be broken.")
intact.set(1)
scanned = Gauge("terret_chain_scan_timestamp_seconds", "When a scan of all history last ended.")
witnessed = Gauge("terret_ledger_witnessed_entries", "Entries in the last checkpoint that the gate cosigned.")
breaches = Gauge("terret_ledger_exceptions", "Breaches of the controls, and losses of entries, on record.")
