"""Translate other trainers' exports into manifests. Nothing here runs on a tick."""
