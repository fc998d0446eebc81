"""A study's directory: where things are, and what is on record there."""
