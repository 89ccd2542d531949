"""Learning with Stable-Baselines3. Every module here but `hardware` imports torch."""
