"""What the filter did and how it is doing, read from the store for the CLI and the status page alike."""
