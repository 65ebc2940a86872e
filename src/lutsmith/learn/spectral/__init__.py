"""Projections of a spectrum and the tables that slide over them, trained together by gradient descent."""
