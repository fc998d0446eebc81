"""Using a study's models: translating with them, and exporting them."""
