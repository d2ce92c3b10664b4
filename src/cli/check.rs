//! `signoff check`: reads the config without touching the network or the store, and says what it found.

use std::io::Write;
use std::process::ExitCode;

use super::ConfigArg;
use crate::config::Config;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  signoff check --config /etc/signoff/server.yaml")]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.config.load()?;
    crate::ops::vet(&config)?;
    std::io::stdout().write_all(report(&config).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn report(config: &Config) -> String {
    let store = if config.database_url.is_some() {
        "PostgreSQL".into()
    } else {
        format!("SQLite in {}", config.data_dir.display())
    };
    let zone = config.timezone.iana_name().unwrap_or("the machine's time zone");
    let tokens = config.tokens.iter().map(|token| format!("{} ({})", token.name, <&str>::from(token.role)));
    let questions = config.policies.questions().map(|question| question.name.clone());
    let rows = [
        ("listen", config.listen.to_string()),
        ("store", store),
        ("cards", format!("{}, {zone}", config.language.code())),
        ("tokens", listed(tokens, "none; the first start makes an admin and an agent token")),
        ("channels", listed(channels(config), "none; requests show only in the inbox and the API")),
        ("gated", gated(config)),
        ("questions", listed(questions, "none")),
    ];

    let mut lines: Vec<_> = rows.iter().map(|(label, value)| format!("{label:<10} {value}")).collect();
    lines.extend(config.warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.push(match (&config.path, config.warnings.len()) {
        (None, _) => "There is no server.yaml in this folder, so these are the defaults.".into(),
        (Some(path), 0) => format!("{} is valid.", path.display()),
        (Some(path), 1) => format!("{} is valid, with 1 warning.", path.display()),
        (Some(path), count) => format!("{} is valid, with {count} warnings.", path.display()),
    });
    lines.join("\n") + "\n"
}

fn channels(config: &Config) -> impl Iterator<Item = String> {
    config.channels.iter().map(|channel| {
        let posts = config.staff.posts.iter().filter(|post| post.channel == channel.name);
        let chats = posts.map(|post| post.chat.as_ref().map_or("direct messages".into(), ToString::to_string));
        let webhooks = config.staff.webhooks.iter().filter(|webhook| webhook.channel == channel.name);
        let events = webhooks.flat_map(|webhook| &webhook.events).map(|event| <&str>::from(event).to_owned());
        format!("{} ({})", channel.name, listed(chats.chain(events), ""))
    })
}

fn gated(config: &Config) -> String {
    let policies = &config.policies;
    if policies.gates_everything() {
        return "every tool, since no policy is configured".into();
    }
    let own = policies.tools().iter().filter(|tool| tool.question.is_none());
    let own = own.filter_map(|tool| match tool.rules.len() {
        0 => tool.required.then(|| tool.name.clone()),
        1 => Some(format!("{} (1 rule)", tool.name)),
        count => Some(format!("{} ({count} rules)", tool.name)),
    });
    listed(own.chain(policies.required_tools().iter().cloned()), "nothing")
}

fn listed(items: impl Iterator<Item = String>, otherwise: &str) -> String {
    items.reduce(|list, item| list + ", " + &item).unwrap_or_else(|| otherwise.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_report_names_what_was_found_and_no_secret() {
        let yaml = "tokens: [{ name: bot, role: agent, token_env: A }]
approval: { required_tools: [wipe], operator_notify: [{ type: telegram, token_env: TG, chat_id: -5 }] }
tools: [{ name: refund, approval: { remind_after_secs: 900 } }]";
        let report = report(&Config::parse(yaml, "".as_ref(), &|name| Some(format!("hidden-{name}"))).unwrap());
        for found in ["bot (agent)", "telegram:TG (tg:-5)", "refund, wipe", "warning: server.yaml:3: tools[0]"] {
            assert!(report.contains(found), "{found} is not in {report}");
        }
        assert!(!report.contains("hidden"));
    }

    #[test]
    fn with_no_config_the_report_says_that_everything_is_gated() {
        assert!(report(&Config::default()).contains("every tool"));
    }
}
