"""What the algorithms that learn from tables share."""
