"""Export of a store to the formats of other tools."""
