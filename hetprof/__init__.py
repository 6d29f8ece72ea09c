"""Infer user attributes from behaviour logs."""
