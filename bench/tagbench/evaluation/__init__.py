"""Scoring translations, and judging whether one system's scores are better than another's."""
