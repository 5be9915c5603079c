"""What the user gave: the frozen config, and the readers of words, mappings and objects."""
