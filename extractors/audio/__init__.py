"""Voices to vectors."""
