"""A study's directory: the record of its runs, its files, and migrations from earlier formats."""
