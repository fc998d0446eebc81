"""The sections of the report. Each is a function from results to blocks."""
