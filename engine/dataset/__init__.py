"""Matrix views of a store: feature rows, artist keys, scaling, TF-IDF and nearest-neighbour search."""
