"""Generated messages of the stored format."""
