"""Whole runs, which join a source, a tracker and the output files."""
