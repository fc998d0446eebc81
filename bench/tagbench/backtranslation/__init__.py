"""Synthetic pairs from monolingual text. The core reaches this package only through `tagbench.wing`."""
