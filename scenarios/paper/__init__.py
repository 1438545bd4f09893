"""The constructions of Sabato and Hess as scenarios, and their claims as checks."""
