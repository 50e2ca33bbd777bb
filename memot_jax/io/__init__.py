"""Reading and writing video, streams, images, tables and sequences. It needs no JAX."""
