"""Tests of the names of folders. Those that need a bucket are in tests/training/test_buckets.py."""

import pytest

from memot_jax.core.buckets import check_folder_name
from memot_jax.core.errors import InputError


@pytest.mark.parametrize(
    "name", ["s3://bucket/run", "https://host/run", "gs://", "gs://bucket", "gs://bucket/", "gs://bucket/run*"]
)
def test_other_urls_whole_buckets_and_wildcards_are_refused(name):
    with pytest.raises(InputError, match="must be a local path, or gs://BUCKET/FOLDER"):
        check_folder_name(name)


@pytest.mark.parametrize("name", ["gs://my-bucket.example/runs/mot 17/", "runs/mot17[2]", "C://runs", "~/runs"])
def test_a_folder_in_a_bucket_and_any_local_path_are_accepted(name):
    check_folder_name(name)
