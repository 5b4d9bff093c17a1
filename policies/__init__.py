"""Manifests, networks, and the gaits that run them."""
