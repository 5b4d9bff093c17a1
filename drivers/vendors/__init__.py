"""Robots that are reached through their maker's own software, which gaitd keeps in a bridge process."""
