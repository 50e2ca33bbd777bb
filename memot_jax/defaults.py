"""The model that the commands and the Python interface use unless they are told otherwise."""

DEFAULT_MODEL = "mmtt-plus"
