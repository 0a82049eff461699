"""Is this spam? Features, their learned weights, and the bar that a message must clear. No I/O."""
