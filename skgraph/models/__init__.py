"""The survival forest, the graph networks and the baselines."""
