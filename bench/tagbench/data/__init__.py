"""From slices to the token ids that jobs read, each made once."""
