"""What the filter did and how it is doing, read from the store for the CLI and the status page alike."""

CHART_DAYS = 30  # Counts are shown for this long, and kept by the day.
