use globset::{GlobBuilder, GlobSet};

/// The names that a call can be matched by, in lower case: its full name, then that name with ever
/// more of its namespace taken off.
pub fn tool_names(tool: &str) -> Vec<String> {
    let full = tool.trim().to_lowercase();
    // In `mcp_shop_send_email` nothing shows where the server's name ends, so every split is tried.
    let flat = full.starts_with("mcp_") && !full.starts_with("mcp__");
    let starts = full.char_indices().filter_map(|(at, letter)| match letter {
        '.' | '/' | ':' => Some(at + 1),
        '_' if flat && at > "mcp".len() || full[..at].ends_with('_') => Some(at + 1),
        _ => None,
    });
    let names = std::iter::once(0).chain(starts).map(|start| full[start..].trim());
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// Names or globs, matched without regard to case or surrounding spaces.
#[derive(Debug, Clone, Default)]
pub struct ToolPatterns(GlobSet);

impl ToolPatterns {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, globset::Error> {
        let mut set = GlobSet::builder();
        for pattern in patterns {
            set.add(GlobBuilder::new(&pattern.as_ref().trim().to_lowercase()).backslash_escape(true).build()?);
        }
        set.build().map(Self)
    }

    /// The position of the first pattern that matches exactly this name.
    pub fn first_match(&self, name: &str) -> Option<usize> {
        self.0.matches(name.trim().to_lowercase()).into_iter().min()
    }

    /// Whether any pattern matches the tool, with or without its namespace.
    pub fn covers(&self, tool: &str) -> bool {
        tool_names(tool).iter().any(|name| self.0.is_match(name))
    }
}

#[cfg(test)]
mod tests {
    use super::ToolPatterns;

    #[test]
    fn a_namespace_does_not_hide_a_tool() {
        let patterns = ToolPatterns::new(["refund", "delete_*"]).unwrap();
        for tool in [" Refund ", "mcp__shop__refund", "mcp_my_shop_refund", "shop.refund", "shop/refund", "shop:refund"]
        {
            assert!(patterns.covers(tool), "{tool}");
        }
        assert!(patterns.covers("mcp__crm__delete_user"));
        for tool in ["get_refund", "refund_status", "mcp__shop__get_refund"] {
            assert!(!patterns.covers(tool), "{tool}");
        }
    }
}
