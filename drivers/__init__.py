"""The driver interface, and one module for each device family."""
