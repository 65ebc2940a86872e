"""SULEEN and ULEEN: hashed filters, trained by gradient descent."""
