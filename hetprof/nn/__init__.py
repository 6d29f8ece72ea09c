"""Layers. They know blocks and tensors, and nothing of files or labels."""
