"""A model of the live app and its sources, for tests.

It is written from the app's behaviour and shares no code with the product, so that the two can disagree.
"""
