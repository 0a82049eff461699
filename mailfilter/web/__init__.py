"""The status page, metrics and health check."""
