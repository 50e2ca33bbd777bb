"""The names of result files, and finding a sequence's results in a folder whatever their format."""

from pathlib import Path

from memot_jax.io.read_options import DEFAULT_OPTIONS, ReadOptions

# Where `memot track` writes the boxes in each format. Those that say the most come first.
BOX_FILES = {
    "csv": "{name}.csv",
    "json": "{name}.json",
    "mot": "{name}.txt",
    "kitti": "kitti/{name}.txt",  # TrackEval wants <name>.txt for both MOTChallenge and KITTI
    "cvat": "{name}.zip",
}
# Where it writes a row for each track.
TRACK_FILES = {"csv": "{name}.tracks.csv", "json": "{name}.tracks.json"}

_OTHER_TOOLS_FILES = ("{name}.tsv", "{name}.jsonl", "{name}.xml")
_SAME_RUN_SECONDS = 2  # files that were written closer together than this hold the same tracks


def find_results(folder: Path, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Path | None:
    """Returns the file in a folder that holds a sequence's boxes, or None if there is none.

    Of several, it is the one in the format that `options` names. Otherwise it is the latest run's, so that a file
    which an earlier run left in another format is not read by mistake. A subfolder `<name>` of YOLO files comes last.
    """
    paths = [folder / pattern.format(name=name) for pattern in (*BOX_FILES.values(), *_OTHER_TOOLS_FILES)]
    files = [path for path in paths if path.is_file()]
    if options.format in BOX_FILES:
        chosen = folder / BOX_FILES[options.format].format(name=name)
        if chosen in files:
            return chosen
    if (folder / name).is_dir() and (options.format == "yolo" or (not files and any((folder / name).glob("*.txt")))):
        return folder / name
    if not files:
        return None
    latest = max(file.stat().st_mtime for file in files)
    return next(file for file in files if file.stat().st_mtime >= latest - _SAME_RUN_SECONDS)


def result_names(folder: Path) -> list[str]:
    """Returns the sorted names of the sequences that have a finished file of boxes in a folder."""
    patterns = [pattern.format(name="*") for pattern in (*BOX_FILES.values(), *_OTHER_TOOLS_FILES)]
    names = {file.stem for pattern in patterns for file in folder.glob(pattern) if file.is_file()}
    return sorted(name for name in names if not name.startswith(".") and not name.endswith((".tracks", ".partial")))
