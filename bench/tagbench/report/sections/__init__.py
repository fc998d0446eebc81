"""The sections of the report. Each is a module whose function `blocks` yields paragraphs, tables and figures."""
