"""What a tracker of boxes learns from the images: how its objects look, and how the camera moves. It is all NumPy."""
