"""From numbered tables to relations, word vectors, user neighbours and sampled blocks."""
