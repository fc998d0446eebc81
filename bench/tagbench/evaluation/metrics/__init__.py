"""The metrics, and how each language is cut for them."""
