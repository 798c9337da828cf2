"""Making a plan: the draft, the rules that every change passes, the gates, and the review. Nothing here writes."""
