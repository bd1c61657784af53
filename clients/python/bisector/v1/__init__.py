"""Generated stubs of the `bisector.v1` protocol."""
