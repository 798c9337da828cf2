# A backup of prod. It writes nothing to DEMI.
environment: prod

# A folder or a Blob container, for this environment alone. By default, backups/ in the work folder.
# to: https://ACCOUNT.blob.core.windows.net/demi-text-prod
