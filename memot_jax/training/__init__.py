"""The training loop and its parts. They know no model by name."""
