"""From labels to scores."""
