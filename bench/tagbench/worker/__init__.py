"""The workers' side: their processes, and what they do for each job."""
