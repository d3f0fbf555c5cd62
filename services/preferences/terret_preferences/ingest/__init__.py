"""The way of a feedback event: `decode`, `store`, `interpret` and `apply`, which `pipeline` runs in turn."""
