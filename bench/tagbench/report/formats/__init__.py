"""The formats of a report: HTML, Markdown, LaTeX and CSV. Each escapes all text in its own way."""
