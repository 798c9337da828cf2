# What a reconciling seed of test would delete. This job can't write.
# Test's corpus comes from prod's Eagle: set EAGLE_API_BASE=https://projects.eao.gov.bc.ca/api/public.
environment: test

# The ceiling is the largest of 50, 2% of a container's rows, and this.
# max_surplus: 1500

# Documents and projects that are never deleted, one id a line.
# keep_ids: keep-ids.txt

# An anonymous fetch can't see unpublished rows, so they are held unless this is true.
# include_unpublished: true
