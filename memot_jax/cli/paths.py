"""Draw all paths, and a heat map of where objects spend their time, over one frame."""

import argparse

from memot_jax.cli import options, regions
from memot_jax.cli.grid import add_frame


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the options."""
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video, a folder of images, or a sequence")
    add("results", type=options.path, metavar="RESULTS", help="any tracker's file, labels, or a folder of results")
    add("--out", type=options.path, required=True, metavar="DIR", help="gets <name>-paths.png and <name>-heatmap.png")
    add("--classes", type=options.names, metavar="A,B", help="draw only these: names, or the file's numbers")
    add_frame(parser)
    regions.add_regions(parser)
    options.add_reading(parser)


def run(arguments: argparse.Namespace) -> None:
    """Writes the two pictures."""
    import numpy as np

    from memot_jax.core.terminal import console
    from memot_jax.counting.files import find_classes
    from memot_jax.counting.tables import counted_rows
    from memot_jax.io.discovery import find_source
    from memot_jax.visualize.paths import draw_heat_map, draw_paths
    from memot_jax.visualize.regions import draw_regions
    from memot_jax.visualize.saved_results import locate_results, read_results
    from memot_jax.visualize.stills import check_outputs, read_still, write_still

    shapes = regions.parse_regions(arguments)
    read_options = options.read_options(arguments)
    source = find_source(arguments.source)
    results_path = locate_results(source, arguments.results, read_options)
    painters = {
        arguments.out / f"{source.name}-paths.png": draw_paths,
        arguments.out / f"{source.name}-heatmap.png": draw_heat_map,
    }
    check_outputs(painters, source, results_path)
    file = read_results(source, results_path, read_options)
    table = file.table_with_warning()
    if arguments.classes:
        table = table[np.isin(table.classes, find_classes(arguments.classes, file.class_names, table))]
    background = read_still(source, arguments.frame)
    for path, paint in painters.items():
        picture = paint(background, table)
        draw_regions(picture, shapes)
        write_still(picture, path)
    console.print(f"{source.name}: {counted_rows(table).sum():,} boxes -> {', '.join(map(str, painters))}")
