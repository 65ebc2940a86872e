"""Folders of pictures, sounds and sensor recordings."""
