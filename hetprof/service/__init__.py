"""A run behind HTTP. It needs the extra `serve`."""
