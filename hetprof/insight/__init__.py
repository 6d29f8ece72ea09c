"""Explanations, plots and the report."""
