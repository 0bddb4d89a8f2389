"""Code that runs inside the measured processes. It imports nothing from the harness."""
