//! Reads `server.yaml`, the tool files and `.env` into checked values.

mod doubts;
mod error;
mod field;
mod notify;
mod operating;
mod policy;
mod secrets;
mod server;
#[cfg(test)]
mod tests;
mod text;
mod tokens;
mod tools;
mod yaml;

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use error::ConfigError;
use jiff::tz::TimeZone;
pub use notify::chat_key;
use secrecy::{ExposeSecret, SecretString};
use secrets::Secrets;
pub use secrets::env_file;
use serde::{Deserialize, Serialize};
use signoff_channels::{Connection, Service};
use yaml::Document;

use crate::approval::{OperatingPolicy, Scope, Staff};
use crate::policy::Policies;

const DEFAULT_FILES: [&str; 2] = ["server.yaml", "server.yml"];

#[derive(Debug, Clone)]
pub struct Config {
    /// `None` when no file was read.
    pub path: Option<PathBuf>,
    pub listen: SocketAddr,
    /// Has no trailing slash.
    pub public_url: Option<String>,
    pub data_dir: PathBuf,
    pub database_url: Option<SecretString>,
    /// How long a closed request keeps its payload; for ever when `None`.
    pub retention: Option<Duration>,
    pub language: Language,
    pub timezone: TimeZone,
    pub tokens: Vec<Token>,
    pub max_pending_per_agent: u32,
    pub llm: Option<Llm>,
    pub policies: Policies,
    pub operating: OperatingPolicy,
    pub context_template: Option<String>,
    pub templates_dir: Option<PathBuf>,
    pub staff: Staff,
    pub channels: Vec<Channel>,
    /// Each as a browser sends it in `Origin`.
    pub widget_origins: Vec<String>,
    /// What is allowed but probably not meant, each with its file and line.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    #[default]
    Ru,
    En,
}

#[derive(Debug, Clone)]
pub struct Token {
    pub name: String,
    pub role: TokenRole,
    pub value: SecretString,
    pub scope: Scope,
    pub on_behalf: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, utoipa::ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TokenRole {
    Agent,
    Frontend,
    Operator,
    Admin,
}

/// An OpenAI-compatible endpoint that writes summaries.
#[derive(Clone)]
pub struct Llm {
    /// Has no trailing slash.
    pub url: String,
    pub model: String,
    pub token: Option<SecretString>,
}

/// One bot or one webhook.
#[derive(Debug, Clone, PartialEq)]
pub struct Channel {
    pub name: String,
    pub kind: ChannelKind,
}

#[derive(Clone)]
pub enum ChannelKind {
    Messenger { service: Service, connection: Connection },
    Webhook { url: String, token: Option<SecretString>, secret: Option<SecretString>, proxy: Option<SecretString> },
}

impl Config {
    /// Reads the named file, or else `server.yaml` in the working folder, or else gives the defaults.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let Some(path) = path.or_else(Self::default_file) else { return Ok(Self::default()) };
        let folder = path.parent().unwrap_or(Path::new(""));
        let secrets = Secrets::with_file(&|name| std::env::var(name).ok(), &folder.join(".env"));
        let config = server::read(&Document::read(path)?, folder, &secrets)?;
        Ok(Self { path: Some(path.into()), ..config })
    }

    pub fn channel(&self, name: &str) -> Option<&Channel> {
        self.channels.iter().find(|channel| channel.name == name)
    }

    /// The config file in the working folder. A broken link counts, so that it is reported and not taken for none.
    pub fn default_file<'a>() -> Option<&'a Path> {
        DEFAULT_FILES.into_iter().map(Path::new).find(|path| path.symlink_metadata().is_ok())
    }

    /// Reads YAML text, with relative paths starting at `folder` and variables from `env` alone.
    pub fn parse(yaml: &str, folder: &Path, env: &dyn Fn(&str) -> Option<String>) -> Result<Self, ConfigError> {
        server::read(&Document::parse(DEFAULT_FILES[0].into(), yaml)?, folder, &Secrets::new(env))
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            path: None,
            listen: (Ipv4Addr::LOCALHOST, 8417).into(),
            public_url: None,
            data_dir: "data".into(),
            database_url: None,
            retention: None,
            language: Language::default(),
            timezone: TimeZone::system(),
            tokens: Vec::new(),
            max_pending_per_agent: 1000,
            llm: None,
            policies: Policies::default(),
            operating: OperatingPolicy::default(),
            context_template: None,
            templates_dir: None,
            staff: Staff::default(),
            channels: Vec::new(),
            widget_origins: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

impl Language {
    pub fn code(self) -> &'static str {
        match self {
            Self::Ru => "ru",
            Self::En => "en",
        }
    }
}

pub(crate) fn exposed(secret: &Option<SecretString>) -> Option<&str> {
    secret.as_ref().map(ExposeSecret::expose_secret)
}

impl ChannelKind {
    fn parts(&self) -> (Option<Service>, [Option<&str>; 4]) {
        match self {
            Self::Messenger { service, connection: Connection { token, api_url, proxy } } => {
                (Some(*service), [api_url.as_deref(), Some(token.expose_secret()), None, exposed(proxy)])
            }
            Self::Webhook { url, token, secret, proxy } => {
                (None, [Some(url), exposed(token), exposed(secret), exposed(proxy)])
            }
        }
    }
}

impl PartialEq for ChannelKind {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
    }
}

// A URL's path or query can hold a secret, so these two leave it out.

impl fmt::Debug for Llm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Llm").field("model", &self.model).finish_non_exhaustive()
    }
}

impl fmt::Debug for ChannelKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Messenger { service, .. } => service.fmt(f),
            Self::Webhook { .. } => f.write_str("Webhook"),
        }
    }
}
