"""A reader for each format of table. Each returns `Columns`, from which `memot_jax.io.tables` makes a `Table`."""
