"""What the trainers share: seeds, progress, curves, checkpoints and export."""
