"""Optimisers, which see matrices and know nothing of pools or settings."""
