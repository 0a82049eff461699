"""The sorter and its parts: terms, the evidence that they give for each folder, and how far to trust it."""
