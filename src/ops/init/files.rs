//! The `server.yaml` and `.env` that `init` writes.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde_json::json;
use signoff_channels::Service;

use super::pairing::Chat;
use crate::config::{self, Config};

const API_TOKENS: [&str; 2] = ["AGENT_TOKEN", "ADMIN_TOKEN"];

pub(super) fn token_variable(service: Service) -> String {
    format!("{}_TOKEN", service.prefix().to_uppercase())
}

/// An `.env` file, and what is to be added to it. Its own lines are never changed.
pub(super) struct Variables {
    path: PathBuf,
    values: HashMap<String, String>,
    added: Vec<String>,
}

impl Variables {
    pub fn read(path: PathBuf) -> anyhow::Result<Self> {
        let mut values = config::env_file(&path)?;
        values.retain(|_, value| !value.trim().is_empty());
        Ok(Self { path, values, added: Vec::new() })
    }

    /// The value that the daemon would see now. One that only the environment has is added to the file.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let in_environment = std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let value = match (in_environment, self.values.get(name)) {
            (Some(value), None) => self.add(name, value.trim().into()),
            (Some(value), Some(own)) if value.trim() != own.trim() => {
                println!("{name} in the environment differs from {}, which keeps its value.", self.path.display());
                value
            }
            (_, own) => own?.clone(),
        };
        Some(value.trim().into())
    }

    pub fn add(&mut self, name: &str, value: String) -> String {
        self.values.insert(name.into(), value.clone());
        self.added.push(name.into());
        value
    }

    fn save(&self) -> anyhow::Result<()> {
        let old = fs::read(&self.path).unwrap_or_default();
        ensure!(!old.contains(&0), "it is in UTF-16; save it as UTF-8");
        let mut text = String::from(if old.is_empty() || old.ends_with(b"\n") { "" } else { "\n" });
        for name in &self.added {
            let value = &self.values[name];
            let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:/@".contains(c));
            let escaped = value.replace('\\', r"\\").replace('"', r#"\""#).replace('$', r"\$");
            let value = if is_plain { escaped } else { format!(r#""{escaped}""#) };
            text += &format!("{name}={value}\n");
        }
        let mut file = File::options().create(true).append(true).mode(0o600).open(&self.path)?;
        file.set_permissions(Permissions::from_mode(0o600))?;
        Ok(file.write_all(text.as_bytes())?)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Starter {
    Everything,
    Coding,
}

pub(super) struct Plan {
    pub service: Service,
    pub chat: Chat,
    pub language: String,
    pub starter: Starter,
    pub api_url: Option<String>,
    pub proxy_env: Option<String>,
}

impl Plan {
    /// Writes nothing unless the result is a valid config.
    pub fn write(&self, path: &Path, mut variables: Variables, replace: bool) -> anyhow::Result<()> {
        for name in API_TOKENS {
            if variables.take(name).is_none() {
                variables.add(name, crate::random_hex::<32>());
            }
        }
        let (yaml, folder) = (self.yaml(), path.parent().unwrap_or(Path::new("")));
        Config::parse(&yaml, folder, &|name| variables.values.get(name).cloned())?;

        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        variables.save().with_context(|| format!("cannot write {}", variables.path.display()))?;
        let file = File::options().write(true).create(true).truncate(true).create_new(!replace).open(path);
        file.and_then(|mut file| file.write_all(yaml.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
        println!("Wrote {} and {}.", path.display(), variables.path.display());
        Ok(())
    }

    fn yaml(&self) -> String {
        let Chat { id, thread, only_member } = &self.chat;
        // As JSON, which is YAML too, so that no value can break out of its place.
        let keys = [
            (crate::config::chat_key(self.service, id.id()), Some(json!(id.id()))),
            ("thread_id", thread.map(|thread| json!(thread))),
            ("members", only_member.as_ref().map(|member| json!([member]))),
            ("proxy_env", self.proxy_env.as_ref().map(|name| json!(name))),
            ("api_url", self.api_url.as_ref().map(|url| json!(url))),
        ];
        let address: String =
            keys.into_iter().filter_map(|(key, value)| Some(format!("      {key}: {}\n", value?))).collect();
        format!(
            include_str!("server.yaml.in"),
            language = self.language,
            service = self.service.name(),
            token_env = token_variable(self.service),
            address = address,
            policy = match self.starter {
                Starter::Everything => include_str!("everything.yaml"),
                Starter::Coding => include_str!("coding.yaml"),
            },
        )
    }
}
