"""The account of a run: its counts, lists and headline, made from the plan and the journal. No decision reads it."""
