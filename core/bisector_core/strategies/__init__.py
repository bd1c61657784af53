"""Ways to choose the next items: one a module, each listed in `registry`."""
