"""From scores to effects, intervals and verdicts."""
