"""What the host and the supervisor send each other over the supervisor's stdin and stdout.

A frame is a channel, a length and that many bytes. Channel 0 carries requests and their answers. Every
other channel is one connection to the model, on which an empty frame says that no more will come.
"""

import struct

HEADER = struct.Struct(">IQ")
REQUESTS = 0


def frame(channel: int, data: bytes) -> bytes:
    return HEADER.pack(channel, len(data)) + data
