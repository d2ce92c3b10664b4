//! Drops the payloads of requests that closed long ago.

use crate::kernel::{Desk, Kernel, Result};
use crate::time::Time;

/// Every request up to this number has lost its payload, so no pass looks at them again.
const DONE_THROUGH: &str = "payloads_dropped_through";
/// Small enough that a first pass over years of requests holds up no other command.
const PER_TRANSACTION: i64 = 100;

pub(super) async fn drop_old_payloads(kernel: &Kernel) -> Result<()> {
    let Some(retention) = kernel.settings().config.retention else { return Ok(()) };
    let cutoff = kernel.clock().now() - retention;
    let mut cursor = Some(kernel.read(|db| db.setting(DONE_THROUGH)).await?.unwrap_or(0));
    // A reload that takes the setting back stops a pass that is under way.
    while let Some(after) = cursor.filter(|_| kernel.settings().config.retention == Some(retention)) {
        cursor = kernel.write(move |desk| drop_page(desk, after, cutoff)).await?;
    }
    Ok(())
}

/// Gives the cursor of the next page.
fn drop_page(desk: &mut Desk, after: i64, cutoff: Time) -> Result<Option<i64>> {
    let (now, mut done_through) = (desk.tx.now, desk.tx.setting(DONE_THROUGH)?.unwrap_or(0));
    let mut page = desk.tx.approvals_after(after, PER_TRANSACTION)?;
    page.retain(|approval| approval.request.created_at < cutoff);
    for approval in &page {
        let is_spent = approval.closed_at().is_some_and(|closed| closed < cutoff)
            && !approval.is_claimable(now)
            && approval.allows_until(now).is_none();
        if is_spent && desk.tx.drop_payload(approval)? && approval.number == done_through + 1 {
            done_through = approval.number;
        }
    }
    if !page.is_empty() {
        desk.tx.set_setting(DONE_THROUGH, &done_through)?;
    }
    Ok(page.last().map(|approval| approval.number))
}
