//! Sessions and one-time links.

use crate::kernel::{Kernel, Result};
use crate::store::inbox::PassKind;
use crate::time::MINUTE;

/// A path that signs one browser in as this operator, within ten minutes.
pub async fn sign_in_link(kernel: &Kernel, token_name: &str) -> Result<String> {
    let name = token_name.to_owned();
    let secret = kernel.write(move |desk| Ok(desk.tx.issue_pass(PassKind::Link, &name, desk.tx.now + 10 * MINUTE)?));
    Ok(format!("/approvals/enter?pass={}", secret.await?))
}
