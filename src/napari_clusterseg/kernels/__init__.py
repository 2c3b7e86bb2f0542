"""Compiled code that several methods share, its compile options and the thread pool."""
