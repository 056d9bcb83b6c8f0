"""The pages that the plugin shows. A DAG says only where its job is: all else comes from the store."""

from headframe.operators.pages.app import app

__all__ = ["app"]
