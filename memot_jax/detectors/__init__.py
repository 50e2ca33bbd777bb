"""Object detectors, which turn an image into detections."""
