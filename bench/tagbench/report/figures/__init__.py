"""The report's plots. Each function returns one matplotlib figure."""
