"""The machine that a run is on: its cores and memory, and what it shows of the progress."""
