"""The report: what a study's results show, as one document in several formats.

Start at `writing.py`. It compares the variants (`evidence.py`), asks each module of `sections/` for its paragraphs,
tables and figures (`document.py`), and has `formats/` turn those into files.
"""
