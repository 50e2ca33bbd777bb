"""The data loaders, one for each type of model input."""
