"""The labelled image data sets: their splits, their labels and their TFDS records."""
