//! The top level of `server.yaml`.

use std::net::SocketAddr;
use std::path::Path;

use jiff::tz::TimeZone;

use super::error::Result;
use super::field::Field;
use super::policy::template_fault;
use super::secrets::Secrets;
use super::tools::ToolReader;
use super::yaml::Document;
use super::{Config, Llm, doubts, notify, operating, tokens};
use crate::approval::Policy;
use crate::policy::Policies;
use crate::time::DAY;

const KEYS: [&str; 16] = [
    "listen",
    "public_url",
    "data_dir",
    "database_url_env",
    "retention_days",
    "language",
    "timezone",
    "tokens",
    "limits",
    "llm",
    "tools_dir",
    "tools",
    "templates_dir",
    "widget",
    "approval",
    "approvals",
];
const APPROVAL_KEYS: [&str; 5] =
    ["required_tools", "default_timeout_secs", "auto_approve", "context_template", "operator_notify"];

pub(super) fn read(document: &Document, folder: &Path, secrets: &Secrets) -> Result<Config> {
    let root = document.root();
    root.allow(&KEYS)?;
    let (approval, limits, widget) = (root.section("approval"), root.section("limits"), root.section("widget"));
    approval.allow(&APPROVAL_KEYS)?;
    limits.allow(&["max_pending_per_agent"])?;
    widget.allow(&["origins"])?;

    let default = Config::default();
    let mut config = Config {
        listen: root.optional("listen", listen)?.unwrap_or(default.listen),
        public_url: root.optional("public_url", Field::base_url)?,
        data_dir: folder.join(root.optional("data_dir", Field::word)?.map_or(default.data_dir, Into::into)),
        database_url: root.optional("database_url_env", |name| secrets.value(name))?,
        retention: root.optional("retention_days", |days| days.integer(1, 36_500))?.map(|days| DAY * days),
        language: root.optional("language", Field::choice)?.unwrap_or(default.language),
        timezone: root.optional("timezone", timezone)?.unwrap_or(default.timezone),
        tokens: tokens::read(&root.section("tokens"), secrets)?,
        max_pending_per_agent: limits
            .optional("max_pending_per_agent", |limit| limit.integer(1, u32::MAX))?
            .unwrap_or(default.max_pending_per_agent),
        llm: root.optional("llm", |llm| read_llm(llm, secrets))?,
        operating: operating::read(&root.section("approvals"))?,
        templates_dir: root.optional("templates_dir", |path| path.existing_folder(folder))?,
        widget_origins: widget.section("origins").list(origin)?,
        ..default
    };
    config.staff.operators = tokens::operators(&config.tokens);
    notify::read(&approval.section("operator_notify"), secrets, &mut config)?;
    read_context_template(&approval.section("context_template"), &mut config)?;
    read_policies(&root, folder, &mut config)?;
    Ok(config)
}

fn read_policies(root: &Field, folder: &Path, config: &mut Config) -> Result<()> {
    let approval = root.section("approval");
    let mut defaults = Policy::default();
    defaults.timeout_secs = approval.optional("default_timeout_secs", Field::seconds)?.unwrap_or(defaults.timeout_secs);

    let mut reader = ToolReader::new(config, &defaults);
    reader.read_list(&root.section("tools"))?;
    if let Some(tools_dir) = root.optional("tools_dir", |path| path.existing_folder(folder))? {
        reader.read_folder(&tools_dir)?;
    }
    let (tools, warnings) = reader.finish();
    config.warnings.extend(warnings);

    let required_tools = approval.section("required_tools");
    let auto_approve = approval.optional("auto_approve", Field::choice)?;
    config.policies = Policies::new(tools, required_tools.list(Field::glob)?, defaults.clone(), auto_approve)
        .map_err(|fault| required_tools.glob_error(&fault))?;
    config.warnings.extend(doubts::of_config(root, config, &defaults));
    Ok(())
}

fn read_context_template(field: &Field, config: &mut Config) -> Result<()> {
    let template = field.verbatim()?;
    match template_fault(template) {
        Some(fault) => config.warnings.push(field.warning(format_args!("{fault}; cards will use the default"))),
        None => config.context_template = (!field.is_blank()).then(|| template.into()),
    }
    Ok(())
}

fn listen(field: &Field) -> Result<SocketAddr> {
    let address = field.word()?.replace("localhost:", "127.0.0.1:");
    address.parse().map_err(|_| field.error("must be an IP address and a port, such as 127.0.0.1:8417"))
}

fn timezone(field: &Field) -> Result<TimeZone> {
    TimeZone::get(&field.text()?)
        .map_err(|_| field.error("is not in this machine's time zone database; write a name such as Europe/Moscow"))
}

fn read_llm(llm: &Field, secrets: &Secrets) -> Result<Llm> {
    llm.allow(&["url", "model", "token_env"])?;
    Ok(Llm {
        url: llm.required("url", Field::base_url)?,
        model: llm.required("model", Field::word)?,
        token: llm.optional("token_env", |name| secrets.token(name))?,
    })
}

fn origin(field: &Field) -> Result<String> {
    let origin = field.url()?.origin().ascii_serialization();
    if field.base_url()? != origin || origin.contains('*') {
        return Err(field.error("must be one site's scheme and host alone, such as https://shop.example.com"));
    }
    Ok(origin)
}
