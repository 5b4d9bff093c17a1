"""Policies that run once and hand back."""
