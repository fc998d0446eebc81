"""The kinds of job, which are all that passes between the planner and a worker.

Each kind is one module with its spec, its result and its work, and one line in `registry`. Work imports its
libraries when it is called, so that planning loads none of them.
"""
