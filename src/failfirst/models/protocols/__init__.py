"""One module for each wire protocol: it encodes a request and decodes an answer."""
