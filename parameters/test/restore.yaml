# A dry restore on test.
# Test's corpus comes from prod's Eagle: set EAGLE_API_BASE=https://projects.eao.gov.bc.ca/api/public.
environment: test
live: false

# The live seed to undo. It is required, here or on the command line.
# run: runs/20270105T180000Z-seed-test

# Without this, a row that Eagle doesn't serve now comes back capped at staff.
# republish: true

# Undoing a create is a delete, and obeys the ceiling.
# max_surplus: 1500
