"""What algorithms share in following a rule: its scores, its picks, and what they rule out."""
