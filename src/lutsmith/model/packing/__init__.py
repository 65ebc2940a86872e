"""A model as one run of bytes, which the exported C reads from front to back.

It lives beside the model because both the C emitter and the flash estimate depend on it.
"""
