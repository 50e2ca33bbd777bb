"""The type of the options whose folder may be in a bucket."""

import argparse

from memot_jax.core.buckets import check_folder_name
from memot_jax.core.errors import InputError


def local_or_bucket(text: str) -> str:
    """Parses a local path or gs://BUCKET/FOLDER, for `open_folder`. It refuses any other URL."""
    try:
        check_folder_name(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return text
