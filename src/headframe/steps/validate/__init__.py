"""Stopping bad data before it trains: built-in rules, the job file's expectations, and drift from the champion."""
