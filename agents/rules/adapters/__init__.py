"""River's models and scikit-activeml's strategies as rules."""
