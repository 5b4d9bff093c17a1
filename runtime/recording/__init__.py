"""The flight recorder, and what reads its files."""
