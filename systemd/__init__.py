"""The service unit, its udev rules, and the code that fills them in."""
