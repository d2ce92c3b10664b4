//! `signoff init`.

use std::process::ExitCode;

pub use crate::ops::init::Options as Args;

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    super::block_on(async {
        Ok(if crate::ops::init::run(args).await? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
}
