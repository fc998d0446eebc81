"""The coordinator's side: planning, handing out jobs, watching and steering."""
