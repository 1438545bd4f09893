"""Results in words, tables and figures.

A study's `Results` and a `Plan` each make a `Report`. The terminal, the page, the notebook and
`--json` only render one.
"""
