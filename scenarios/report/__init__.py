"""Results in words, tables and figures.

`study_report` and `plan_report` each make a `Report`. The terminal, the page, the notebook and
`--json` only render one.
"""
