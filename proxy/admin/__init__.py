"""The management API, the dashboard and the metrics."""
