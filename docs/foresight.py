from poolstream.scenarios import Study
from poolstream.sim import plots

sweep = {"reach": [0, 10, 25, 50, 100], "forecast_error": [0, 0.25, 1]}
study = Study("offers", values="expon", agents="pool,rolling,dynamic,paced", sweep=sweep, runs=200)
runs = study.run()
best = runs.groupby(["cell", "run"])["value"].transform("max")  # The pool's, on the same offers.
runs["share of the best"] = 1 - (best - runs["value"]) / best.mean()
ax = plots.sweep(runs, "reach", "share of the best", by="forecast_error")
ax.figure.supxlabel("Taking 8 of 100 offers, with so many in sight")
ax.figure.savefig("foresight.png")
