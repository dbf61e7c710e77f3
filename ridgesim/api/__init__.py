"""The Python interface. `ridgesim/__init__.pyi` lists what it exports."""
