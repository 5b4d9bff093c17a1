"""Find keyframes that lay a biped down or get it up."""
