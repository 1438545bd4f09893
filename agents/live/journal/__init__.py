"""The file that lets a live run survive a crash. docs/formats.md lists its tables."""
