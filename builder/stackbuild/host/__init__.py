"""Probes this host's devices and container engines. The rules are in `check.host_rules`."""
