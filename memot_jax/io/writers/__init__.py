"""A writer for each format of results. Each takes a `Table`, whole or a few frames at a time."""
