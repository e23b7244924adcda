"""Decoding. Only errors raised here are a file's fault."""
