"""Builds the HTML catalogue of images that `report` writes."""
