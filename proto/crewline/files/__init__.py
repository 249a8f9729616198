"""Files on this machine's disk: reading text, sending and receiving folders, and temporary folders."""
