"""Headframe in Airflow: operators, hook, links and the UI plugin."""
