"""Tests an image from the inside. It must run on Python 3.7, and cannot import the builder."""
