"""How services reach each other over NATS: the topology, the outbox relay, consumers and dead letters."""
