"""Makes HTTP requests, and finds the URLs of package indexes and mirrors."""
