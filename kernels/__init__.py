"""State and command types, and the compiled code that runs on every tick."""
