"""One module for each editable tag format."""
