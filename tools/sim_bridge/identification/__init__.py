"""Fit a model to what a real robot reported."""
