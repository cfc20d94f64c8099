"""The compatibility data: YAML tables in data/, and the types of their rows."""
