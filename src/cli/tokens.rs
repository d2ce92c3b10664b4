//! `signoff reset-tokens`, and the one showing of generated tokens.

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::ensure;

use super::ConfigArg;
use crate::kernel::{self, NewToken};
use crate::store::Store;
use crate::time::Clock;

pub async fn reset(config: ConfigArg) -> anyhow::Result<ExitCode> {
    let config = config.load()?;
    ensure!(config.tokens.is_empty(), "the config names its own tokens; change their variables instead");
    kernel::backend(&config, false)?;
    // As the daemon would, so that none is left running with the old tokens.
    let store = Store::open(kernel::backend(&config, true)?, Clock::default(), |_| {}).await?;
    show(&store.write(kernel::reset_tokens).await?, config.listen);
    if config.database_url.is_some() {
        println!("Restart every replica: until then each accepts the old tokens.");
    }
    Ok(ExitCode::SUCCESS)
}

pub fn show(tokens: &[NewToken], address: SocketAddr) {
    let [admin, agent] = tokens else { return };
    println!(
        "
Here are your tokens. Save them now: only their hashes are kept. `signoff reset-tokens` makes new ones.

  {}  {}
  {}  {}

Ask for an approval in another terminal:

  export SIGNOFF_URL=http://{address}
  SIGNOFF_TOKEN=<agent token> signoff ask 'Deploy to production?'

Then open http://{address}/approvals, sign in with the admin token and decide it. Or, in a third terminal:

  SIGNOFF_TOKEN=<admin token> signoff resolve-approval --approval-id <id> --decision approved

`signoff init` connects a Telegram, VK or Yandex Messenger bot.
",
        admin.name, admin.value, agent.name, agent.value
    );
}
