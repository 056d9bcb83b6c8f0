"""Where data lives and jobs run: storage, engines and the one-machine cluster."""
