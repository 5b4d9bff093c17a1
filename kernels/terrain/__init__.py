"""What a range sensor has seen of the ground."""
