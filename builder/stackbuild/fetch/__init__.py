"""Downloads locked files and registry images into the cache."""
