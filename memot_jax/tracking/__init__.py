"""`Tracker` and `Cameras`, which run a model on one frame at a time."""
