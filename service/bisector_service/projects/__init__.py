"""A project: its log, the state that the log folds to, and the rules for adding to it."""
