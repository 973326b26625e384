"""Trials on a Dask cluster. Only `--scheduler` imports this."""
