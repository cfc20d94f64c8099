"""The HTML catalogue of images that `report` writes."""
