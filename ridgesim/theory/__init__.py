"""The paper's deterministic quantities."""
