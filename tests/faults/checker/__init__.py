"""Holds a run to the promises: `watch` after each of its writes, and `outcome` once it has ended.

It shares no code with the product. It knows the truth from Eagle's records and from what the app's model did.
"""
