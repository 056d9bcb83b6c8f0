"""A first job file for some data: what `headframe init` guesses, and how it writes that down."""
