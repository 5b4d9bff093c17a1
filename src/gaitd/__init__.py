"""Run a learned gait on a legged robot."""

import os

# Linux builds of onnxruntime upload telemetry unless this is set before their first import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
