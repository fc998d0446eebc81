"""Running a study: the coordinator's loop, steering it, and the worker processes."""
