"""Both papers' ablations."""
