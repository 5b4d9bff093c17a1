"""Training and scoring of the hexapod's gait adaptation."""
