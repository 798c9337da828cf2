"""Holds a run to the promises: `watch` after each of its writes, and `judging` once it has ended.

It shares no code with the product. It knows the truth from Eagle's records and from what the app's model did.
Each comment that begins "Excuse" states the fact that keeps any run from doing better.
"""
