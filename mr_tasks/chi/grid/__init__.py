"""The paper's rule base: every rule has a condition on every chosen column."""
