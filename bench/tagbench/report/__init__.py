"""The report: what the results show, as one document in several formats."""
