"""Examines what stackbuild did not make: a host."""
