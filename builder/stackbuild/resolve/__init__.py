"""The resolvers that write a lock."""
