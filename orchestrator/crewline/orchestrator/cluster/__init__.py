"""Which replica works on which run, and when. A SQLite file has a cluster of one."""
