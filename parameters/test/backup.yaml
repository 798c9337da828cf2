# A backup of test. It writes nothing to DEMI.
environment: test

# A folder or a Blob container, for this environment alone. By default, backups/ in the work folder.
# to: https://ACCOUNT.blob.core.windows.net/demi-text-test
