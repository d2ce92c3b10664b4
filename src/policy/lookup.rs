//! Finds what the config says about a tool's name.

use std::collections::HashMap;

use serde::Serialize;

use super::{Tool, is_glob};
use crate::approval::{ToolPatterns, tool_names};

#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Index {
    tools: Vec<Tool>,
    required_tools: Vec<String>,
    #[serde(skip)]
    exact: HashMap<String, usize>,
    #[serde(skip)]
    globs: Vec<(ToolPatterns, usize)>,
    #[serde(skip)]
    listed: ToolPatterns,
}

pub(super) struct Found<'a> {
    pub own: Option<Own<'a>>,
    pub listed: Option<Listed<'a>>,
}

/// The tool whose policy a call gets.
pub(super) struct Own<'a> {
    pub tool: &'a Tool,
    /// The form of the call's name that matched.
    pub name: String,
    /// How many parts of the namespace were taken off to match.
    pub depth: usize,
}

/// The entry of `required_tools` that matches the fullest form of a name.
pub(super) struct Listed<'a> {
    pub pattern: &'a str,
    pub depth: usize,
}

impl Index {
    pub fn new(tools: Vec<Tool>, required_tools: Vec<String>) -> Result<Self, globset::Error> {
        let (mut exact, mut globs) = (HashMap::new(), Vec::new());
        for (at, tool) in tools.iter().enumerate() {
            if is_glob(&tool.name) {
                globs.push((ToolPatterns::new([&tool.name])?, at));
            } else {
                exact.insert(tool.name.trim().to_lowercase(), at);
            }
        }
        Ok(Self { listed: ToolPatterns::new(&required_tools)?, tools, required_tools, exact, globs })
    }

    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    pub fn required_tools(&self) -> &[String] {
        &self.required_tools
    }

    pub fn find(&self, tool: &str) -> Found<'_> {
        let names = tool_names(tool);
        let listed = names.iter().enumerate().find_map(|(depth, name)| {
            Some(Listed { pattern: &self.required_tools[self.listed.first_match(name)?], depth })
        });
        let own = (0..names.len()).find_map(|depth| {
            let tool = self.tool_named(&names[depth], &names[depth + 1..])?;
            Some(Own { tool, name: names[depth].clone(), depth })
        });
        // A question lets the end user decide, so a gated tool must not pass for one by its short name.
        let outranked = |own: &Own| listed.as_ref().is_some_and(|listed| listed.depth < own.depth);
        Found { own: own.filter(|own| own.tool.question.is_none() || !outranked(own)), listed }
    }

    fn tool_named(&self, name: &str, shorter: &[String]) -> Option<&Tool> {
        let by_glob = || {
            self.globs.iter().find_map(|(glob, at)| {
                // An exemption such as `*` says nothing of the namespace, so it waits for the short names.
                let waits = || !self.tools[*at].required && shorter.iter().any(|name| glob.first_match(name).is_some());
                (glob.first_match(name).is_some() && !waits()).then_some(at)
            })
        };
        self.exact.get(name).or_else(by_glob).map(|at| &self.tools[*at])
    }
}
