# A dry List-id backfill of test. The step is finished when its summary reads planned: 0.
# Test's corpus comes from prod's Eagle: set EAGLE_API_BASE=https://projects.eao.gov.bc.ca/api/public.
environment: test
live: false
