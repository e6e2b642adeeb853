"""The HTTP service and the editor. Only `serve` and `review` import this package."""
