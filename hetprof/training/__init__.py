"""Targets, splits, the training loop, calibration and metrics."""
