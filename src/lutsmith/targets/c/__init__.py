"""C99 for microcontrollers, as plain sources or as an Arduino library."""
