"""What every other package builds on: the shared types, errors, limits, files and threads."""
