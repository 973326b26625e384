"""Models, which answer requests: their providers, protocols, prices and faults."""
