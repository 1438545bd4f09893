"""The source actor, the streams that it draws from, and when their elements arrive."""
