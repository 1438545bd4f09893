"""What-if studies: their cells, their runs, and how they are stored.

`study.py` and `results.py` hold the public classes, which write and show reports. Reports are made
from the other files here, none of which imports those two.
"""
