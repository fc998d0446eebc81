"""The planner: from a study and the ledger's results so far, to its runs and the jobs that come next.

`search` gives each run a goal. `run_plan` says how a run stands with its goal, and which jobs it needs. `chains`
turns the runs' wishes for training into shared jobs. These are pure functions, and `planner` calls each of them
again only when something that it has read has changed.
"""
