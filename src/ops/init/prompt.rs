//! Questions on the terminal.

use std::io::{Write, stdin, stdout};

use anyhow::{Context, bail};
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

/// What Ctrl-C types while signals are off.
const INTERRUPT: u8 = 3;

pub(super) struct Prompt {
    pub unattended: bool,
}

impl Prompt {
    /// `None` when there is nobody to answer.
    fn line(&self, question: &str) -> anyhow::Result<Option<String>> {
        if self.unattended {
            return Ok(None);
        }
        print!("{question} ");
        stdout().flush()?;
        let mut answer = String::new();
        Ok((stdin().read_line(&mut answer)? > 0).then(|| answer.trim().to_owned()))
    }

    /// Takes any start of an option that fits no other.
    pub fn choose<'a>(
        &self,
        question: &str,
        options: &[&'a str],
        default: Option<&'a str>,
        flag: &str,
    ) -> anyhow::Result<&'a str> {
        let hint = default.map(|default| format!(" [{default}]")).unwrap_or_default();
        while let Some(answer) = self.line(&format!("{question} ({}){hint}", options.join(", ")))? {
            let fitting: Vec<_> = options.iter().filter(|option| option.starts_with(&answer.to_lowercase())).collect();
            match (&fitting[..], default) {
                (_, Some(default)) if answer.is_empty() => return Ok(default),
                ([only], _) => return Ok(only),
                _ => println!("Type one of: {}.", options.join(", ")),
            }
        }
        default.with_context(|| format!("give {flag}: {}", options.join(", ")))
    }

    pub fn confirm(&self, question: &str, default: bool) -> anyhow::Result<bool> {
        Ok(self.choose(question, &["yes", "no"], Some(if default { "yes" } else { "no" }), "--yes")? == "yes")
    }

    /// What is typed does not show.
    pub fn secret(&self, question: &str, variable: &str) -> anyhow::Result<String> {
        let terminal = tcgetattr(stdin()).ok().filter(|_| !self.unattended);
        if let Some(mut hidden) = terminal.clone() {
            // Ctrl-C ends the input and not the process, which would leave the terminal without its echo.
            hidden.local_modes -= LocalModes::ECHO | LocalModes::ISIG;
            hidden.local_modes |= LocalModes::ECHONL;
            hidden.special_codes[SpecialCodeIndex::VEOF] = INTERRUPT;
            tcsetattr(stdin(), OptionalActions::Now, &hidden)?;
        }
        let answer = self.line(question);
        terminal.map_or(Ok(()), |shown| tcsetattr(stdin(), OptionalActions::Now, &shown))?;
        match answer? {
            Some(secret) if !secret.is_empty() => Ok(secret),
            _ => bail!("there is no token; type it when asked, or set {variable}"),
        }
    }
}
