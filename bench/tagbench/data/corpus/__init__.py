"""Reading parallel corpora, cleaning them, and cutting them into training, validation and test sets."""
