"""Benchmarks of tagbench beside stock OpenNMT-py."""
