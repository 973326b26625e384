"""One file per wire protocol, and the one HTTP client that speaks them."""
