"""Backups: projects' logs and blobs in one file, which either store can write and read."""
