"""The page on which a run is played: what it says, its plots, and the file that holds them."""
