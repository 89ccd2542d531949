"""Training, tuning and export. Each imports its heavy libraries only when it is used."""
