"""A sweep from end to end, which the Python calls and the commands share."""
