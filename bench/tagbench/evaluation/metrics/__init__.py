"""The metrics, a module for each and `registry.py` for their names, and how languages are tokenised for them."""
