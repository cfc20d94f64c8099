"""The `imports` check: the stack's packages and the user's own files must import."""
