"""Planning: from a study and the results so far to the jobs that come next."""
