//! The JSON that programs see: approvals, events, records and the audit log.

mod approval;
mod event;
mod export;
mod gate;
mod records;

pub use approval::{ApprovalView, DeliveryView, QuorumView, VoteView};
pub use event::{AuditRow, event_json};
pub use export::ExportFormat;
pub use gate::GateView;
pub use records::{Records, record_status};
