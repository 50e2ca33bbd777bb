"""`python -m memot_jax`, which is `memot`."""

import sys

from memot_jax.cli import main

if __name__ == "__main__":
    sys.exit(main())
