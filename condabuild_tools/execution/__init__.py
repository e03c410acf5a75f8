"""Runs a Plan: the scheduler, and the executors that it hands jobs to."""
