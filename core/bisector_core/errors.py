"""What the numerics can refuse."""


class Unsolvable(Exception):
    """The settings can't be applied to these items or labels. The message says why, and what to change."""


class Interrupted(Exception):
    """The budget ran out before there was any answer to give."""
