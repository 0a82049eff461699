"""What a shared model learns from the layers of its users."""
