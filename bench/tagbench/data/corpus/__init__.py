"""From corpora as people have them to slices that do not leak."""
