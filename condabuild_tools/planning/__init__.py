"""From a workspace and a selection to a Plan: staging, rendering, checks and the graph."""
