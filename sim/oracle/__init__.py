"""The oracle actor, and the staff who answer selections from its queue."""
