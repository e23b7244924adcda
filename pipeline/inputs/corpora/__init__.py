"""Readers of published corpora and feature files."""
