"""The `gaitd` command."""
