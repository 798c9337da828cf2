# A backup of dev. It writes nothing to DEMI.
environment: dev

# A folder or a Blob container, for this environment alone. By default, backups/ in the work folder.
# to: https://ACCOUNT.blob.core.windows.net/demi-text-dev
