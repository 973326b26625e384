"""An HTTP server between an agent program and its model: `trial` for a sandbox, `proxy` for everyday use."""
