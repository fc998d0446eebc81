"""What every layer may use: errors, files, lines, languages and frozen values."""
