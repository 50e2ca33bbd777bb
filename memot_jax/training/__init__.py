"""The training loop and its parts. They work with any model that follows `models.protocol.Model`."""
