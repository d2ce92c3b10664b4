//! Questions on the terminal.

use std::io::{Read, Write, stdin, stdout};

use anyhow::Context;
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};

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
        show(question)?;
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
        let answer = match tcgetattr(stdin()) {
            Ok(terminal) if !self.unattended => hidden_line(question, &terminal)?,
            _ => self.line(question)?,
        };
        let secret = answer.filter(|secret| !secret.is_empty());
        secret.with_context(|| format!("there is no token; type it when asked, or set {variable}"))
    }
}

/// `None` if Ctrl-C cut the line short.
fn hidden_line(question: &str, terminal: &Termios) -> anyhow::Result<Option<String>> {
    let (mut hidden, mut typed) = (terminal.clone(), [0; 4096]);
    // Ctrl-C ends the input and not the process, which would leave the terminal without its echo.
    hidden.local_modes -= LocalModes::ECHO | LocalModes::ISIG;
    hidden.special_codes[SpecialCodeIndex::VEOF] = INTERRUPT;
    tcsetattr(stdin(), OptionalActions::Now, &hidden)?;
    let length = show(question).and_then(|()| stdin().read(&mut typed));
    tcsetattr(stdin(), OptionalActions::Now, terminal)?;
    println!();
    Ok(String::from_utf8_lossy(&typed[..length?]).strip_suffix('\n').map(|line| line.trim().to_owned()))
}

fn show(question: &str) -> std::io::Result<()> {
    print!("{question} ");
    stdout().flush()
}
