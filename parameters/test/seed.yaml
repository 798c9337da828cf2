# A dry seed of test. Its report ends with the command that applies it.
# Test's corpus comes from prod's Eagle: set EAGLE_API_BASE=https://projects.eao.gov.bc.ca/api/public.
# That Eagle denies what was uploaded to test alone, and a seed hides it unless keep_ids names it.
environment: test
live: false

# Eagle pages asked for at once, 1 to 8.
# pages_in_flight: 6

# The stages to write. The registry is built either way.
# only: [projects, documents, boundaries]

# Fetch only the first documents, for a quick trial.
# limit_documents: 500

# Also delete what Eagle no longer serves. reconcile_review.yaml has its options.
# reconcile: true
