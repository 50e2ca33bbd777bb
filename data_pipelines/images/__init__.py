"""Training clips of images, for MeMOT."""
