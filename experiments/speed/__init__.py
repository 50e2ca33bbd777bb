"""The speed benchmarks, whose results are in docs/speed.md."""
