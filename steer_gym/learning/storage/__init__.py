"""A run's folder: writing it, and going on from it. `policies/run_folder.py` reads one without torch."""
