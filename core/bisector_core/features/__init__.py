"""From texts and vectors to features and kernels."""
