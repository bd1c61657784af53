"""Replaying a labelled data set through a real service, to compare strategies."""
