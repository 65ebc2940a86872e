"""Sensor recordings, as loggers write them: from files to logs, to takes at one rate, to windows."""
