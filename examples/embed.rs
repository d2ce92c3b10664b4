//! Gates a closure inside your own program: `cargo run --example embed`, then decide at the address it prints.

use signoff::approval::{Call, Payload};
use signoff::config::Config;
use signoff::kernel::{Caller, Execution, Kernel};
use signoff::time::Clock;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let config = Config::load(None)?;
    let listener = TcpListener::bind(config.listen).await?;
    let (kernel, new_tokens) = Kernel::open(config, Clock::default()).await?;
    new_tokens.iter().for_each(|token| println!("{} token, shown only now: {}", token.name, token.value));
    println!("Decide at http://{}/approvals", listener.local_addr()?);
    // Deadlines, cards, replies and the API run beside the program.
    let daemon = tokio::spawn(signoff::daemon::serve(kernel.clone(), listener));

    let call = Call::new("refund", r#"{"order": 7, "amount": 4900.00}"#.parse()?);
    let refund = async |details: Payload| anyhow::Ok(format!("Refunded {}", details.as_str()));
    match kernel.execute_tool(&Caller::agent("shop"), call, refund).await? {
        Execution::Ran(receipt) => println!("{}", receipt?),
        Execution::NotAllowed(answer) => println!("{}", answer.message()),
    }

    kernel.stopping().cancel();
    daemon.await?
}
