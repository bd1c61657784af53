"""The stored form of a project."""
