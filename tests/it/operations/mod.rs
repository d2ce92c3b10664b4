//! Set-up, reload, metrics and backups.
