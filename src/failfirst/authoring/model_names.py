"""Moved to failfirst.models.recorded."""

from failfirst.models.recorded import provider_model

__all__ = ["provider_model"]
