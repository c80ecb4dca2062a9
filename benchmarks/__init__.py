"""Timings. Run from a clone as `python -m benchmarks.speed`, `.interfaces`, `.step`, `.scale` or `.kills`."""
