"""The controller, the processes around it, and their client."""
