"""COIN: minterms, whose votes are trained as a binary network."""
