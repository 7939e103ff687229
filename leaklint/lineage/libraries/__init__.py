"""Handlers, one module to a library. None of them imports its library until that is in use."""
