"""From what users write, and the files that it names, to a checked study."""
