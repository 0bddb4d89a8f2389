"""What Duetime talks about, as pure data and functions: no I/O, and the time is an argument."""
