"""What a verdict depends on besides the flags: release, hardware, environment and models."""
