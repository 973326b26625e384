"""Models behind an HTTP API: what is sent, with which key, how fast, and what a fault means."""
