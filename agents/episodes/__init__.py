"""Running an agent's generator, once or once in each period. Both drivers do it here."""
