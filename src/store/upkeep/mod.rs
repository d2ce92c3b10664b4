//! Figures, backups and retention.
