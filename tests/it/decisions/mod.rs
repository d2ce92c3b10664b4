//! The API, who decides, claims and the record.
