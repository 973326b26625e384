"""What runs inside a sandbox.

It runs on the system's Python, which may be as old as 3.8, and starts once a trial. Hence the standard
library alone, and of that only what imports quickly.
"""
