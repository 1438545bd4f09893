"""A TF-IDF pipeline chooses which support messages to label: simulated first, then live."""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from poolstream.agents import Live, Swap
from poolstream.agents.rules import Uncertainty
from poolstream.scenarios.datasets import messages
from poolstream.sim import Table, simulate

if __name__ == "__main__":
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    agent = Swap(Uncertainty(model), pool_size=40, budget=8, patience=400)

    run = simulate(agent, Table(*messages()))
    print(f"simulated: {run.selected} labels after {run.observed} messages")

    live = Live(agent)
    for text, topic in zip(*messages(5000, seed=1), strict=True):
        if ticket := live.offer(text):
            live.respond(ticket, topic)  # In production the answer comes later, from any thread.
        if live.done:
            break
    print(f"live: {len(live.output)} labels after {live.progress.observed} messages")
