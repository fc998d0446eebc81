"""Find out whether domain tags help a machine translation model.

The operations are imported on first use, so that `import tagbench` loads neither torch nor MLflow.
"""
