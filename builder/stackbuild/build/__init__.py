"""The plan, and the engines that build it."""
