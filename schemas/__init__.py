"""Job-file models, the Arrow schemas of shared outputs, and expectation suites."""
