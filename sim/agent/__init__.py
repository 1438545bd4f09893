"""The agent actor: a SimPy process, and the port through which it reaches the world."""
