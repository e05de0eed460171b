"""Motion files, the clip library and the starter set."""
