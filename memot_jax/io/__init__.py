"""Reading and writing users' files: videos, streams, images, sequences and tables of boxes."""
