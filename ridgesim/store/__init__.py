"""The results folder: its file names, its record of the config, and its saved work."""
