"""Arrays in, arrays out: one file per algorithm, and `table` to choose among them."""
