"""Folders that may be in a Google Cloud Storage bucket, which `etils.epath` reads and writes.

A bucket has no locks and no renaming, but each file appears in it whole or not at all. Google's libraries take a
second to import, so a local path imports none of them.
"""

import contextlib
import logging
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from memot_jax.core.errors import InputError

if TYPE_CHECKING:
    from etils import epath

type AnyPath = Path | epath.Path  # local, or in a bucket

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
# gcsfs reads *, ? and brackets as wildcards, even when it deletes, and # as the start of a version.
_BUCKET_FOLDER = re.compile(r"gs://[\w.-]+/+[^/*?#\[\]][^*?#\[\]]*")
_UNAUTHORIZED = 401  # the HTTP status of a request without valid credentials


def is_url(name: str | AnyPath) -> bool:
    """Returns whether a name starts with a scheme, such as gs:// or https://."""
    return _URL.match(os.fspath(name)) is not None


def check_folder_name(name: str | AnyPath) -> None:
    """Raises `InputError` unless a name is a local path, or that of a folder in a bucket."""
    if is_url(name) and not _BUCKET_FOLDER.fullmatch(os.fspath(name)):
        raise InputError(f"{name} must be a local path, or gs://BUCKET/FOLDER with none of *?#[] in it")


@contextlib.contextmanager
def open_folder(name: str | AnyPath) -> Iterator[AnyPath]:
    """Yields the path of a local folder, or of gs://BUCKET/FOLDER. The folder need not exist, but its bucket must.

    Raises:
        InputError: the name is another kind of URL, or the bucket cannot be used, now or within the block.
    """
    if not is_url(name):
        yield Path(name).expanduser()
        return
    check_folder_name(name)

    import fsspec.config
    from etils import epath

    # A cached listing would hide the files that other hosts and other runs write.
    fsspec.config.conf.setdefault("gcs", {})["use_listings_cache"] = False
    folder = epath.Path(name)
    bucket_name = str(folder).removeprefix("gs://").partition("/")[0]
    with _as_input_error(folder):
        try:
            if not folder.exists():
                list(epath.Path(f"gs://{bucket_name}").iterdir())
        except FileNotFoundError:
            raise InputError(f"{folder}: there is no bucket named {bucket_name}") from None
        yield folder


def absolute(path: AnyPath) -> AnyPath:
    """Returns a path that does not depend on the current folder. `epath` would put that in front of gs://."""
    return path.absolute() if isinstance(path, Path) else path


def children(folder: AnyPath) -> list[AnyPath]:
    """Returns the files and folders in a folder, or none if it does not exist."""
    if not folder.exists():
        return []
    # A folder that was made in Google's console lists itself, as a child that does not exist.
    return [path for path in folder.iterdir() if isinstance(path, Path) or path.exists()]


@contextlib.contextmanager
def scratch_for(folder: AnyPath) -> Iterator[Path]:
    """Yields a local folder to work in: `folder` itself or, if that is in a bucket, a temporary one."""
    if isinstance(folder, Path):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="memot-") as scratch:
        yield Path(scratch)


@contextlib.contextmanager
def downloaded(file: AnyPath) -> Iterator[Path]:
    """Yields a local path to read a file from: the file itself, or a temporary copy of one in a bucket."""
    with scratch_for(file.parent) as scratch:
        local_file = scratch / file.name
        if not isinstance(file, Path):
            local_file.write_bytes(file.read_bytes())
        yield local_file


@contextlib.contextmanager
def uploaded(file: AnyPath) -> Iterator[Path]:
    """Yields a local path to write a file to. For a file in a bucket, it is uploaded if the block ends normally."""
    with scratch_for(file.parent) as scratch:
        local_file = scratch / file.name
        yield local_file
        if not isinstance(file, Path):
            file.write_bytes(local_file.read_bytes())


@contextlib.contextmanager
def _as_input_error(folder: AnyPath) -> Iterator[None]:
    """Turns a bucket's errors into `InputError`, and silences the traceback that gcsfs logs for each."""
    from aiohttp import ClientError
    from gcsfs.retry import HttpError
    from google.auth.exceptions import GoogleAuthError

    logger = logging.getLogger("gcsfs")
    previous_level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    except (HttpError, ClientError, GoogleAuthError) as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, GoogleAuthError) or (isinstance(error, HttpError) and error.code == _UNAUTHORIZED):
            advice = "run gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS"
            raise InputError(f"{folder}: no valid Google Cloud credentials; {advice} ({cause})") from error
        raise InputError(f"{folder}: the bucket cannot be reached ({cause})") from error
    except OSError as error:
        # gcsfs has no type for this error. Its second line is the server's explanation.
        if not str(error).startswith("Forbidden"):
            raise
        explanation = str(error).splitlines()[-1]
        raise InputError(f"{folder}: these credentials are denied access ({explanation})") from error
    finally:
        logger.setLevel(previous_level)
