"""Ballast's expert placement planner. See ballast.eplb."""
