"""HTTP, and the addresses of package indexes and mirrors."""
