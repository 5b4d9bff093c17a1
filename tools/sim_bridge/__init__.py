"""MuJoCo worlds, device emulators, trainers and evaluation."""
