//! The `tools` list and the files of `tools_dir`.

use std::collections::HashMap;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::error::{ConfigError, Result};
use super::field::Field;
use super::policy::{POLICY_KEYS, read_block, read_rule};
use super::yaml::Document;
use super::{Config, doubts};
use crate::approval::{Approver, Policy};
use crate::policy::{Question, Tool, is_glob};

const QUESTION_KIND: &str = "human_approval";
const TOOL_KEYS: [&str; 4] = ["name", "kind", "description", "approval"];
const QUESTION_KEYS: [&str; 2] = ["prompt", "timeout_secs"];

pub(super) struct ToolReader<'a> {
    config: &'a Config,
    defaults: &'a Policy,
    /// Where each name was defined.
    places: HashMap<String, String>,
    tools: Vec<Tool>,
    warnings: Vec<String>,
}

impl<'a> ToolReader<'a> {
    pub fn new(config: &'a Config, defaults: &'a Policy) -> Self {
        Self { config, defaults, places: HashMap::new(), tools: Vec::new(), warnings: Vec::new() }
    }

    pub fn finish(self) -> (Vec<Tool>, Vec<String>) {
        (self.tools, self.warnings)
    }

    pub fn read_list(&mut self, list: &Field) -> Result<()> {
        for item in list.items()? {
            let is_question = item.optional("kind", |kind| kind.one_of(&[QUESTION_KIND]))?.is_some();
            let own_keys = [&TOOL_KEYS[..], if is_question { &QUESTION_KEYS } else { &[] }].concat();
            let is_misplaced = |key: &str| !own_keys.contains(&key) && (POLICY_KEYS.contains(&key) || key == "rules");
            if let Some((_, field)) = item.entries()?.iter().find(|(key, _)| is_misplaced(key)) {
                return Err(field.error("belongs inside the tool's `approval` block; move it there"));
            }
            item.allow(&own_keys)?;
            if !is_question && item.get("approval").is_none() {
                self.warnings.push(item.warning("has no `approval` block, so it sets no policy"));
            }
            self.read_tool(&item, item.required("name", Field::glob)?, is_question)?;
        }
        Ok(())
    }

    pub fn read_folder(&mut self, folder: &Path) -> Result<()> {
        // Hidden entries are editors' copies, or the second view of a mounted volume.
        let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
        for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible) {
            let entry =
                entry.map_err(|cause| ConfigError::new(folder.display(), None, format!("cannot be read: {cause}")))?;
            let path = entry.path();
            let is_yaml = |end: &std::ffi::OsStr| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml");
            if !entry.file_type().is_file() {
                continue;
            }
            if path.extension().is_some_and(is_yaml) {
                self.read_file(path)?;
            } else if path.with_extension("").extension().is_some_and(is_yaml) {
                self.warnings.push(format!("{}: is not read; its name must end in .yaml or .yml", path.display()));
            }
        }
        Ok(())
    }

    /// The file is shared with the agent's platform, so only keys that look meant for us are questioned.
    fn read_file(&mut self, path: &Path) -> Result<()> {
        let document = Document::read(path)?;
        let root = document.root();
        let is_near =
            |word: &str, meant| word != meant && strsim::damerau_levenshtein(&word.to_lowercase(), meant) <= 2;
        // A failed copy leaves such a file, and its tool would then run with nobody asked.
        if root.is_blank() {
            return Err(root.error("is empty; restore it, or delete it if its tool needs no policy"));
        }
        let block_is_empty = root.get("approval").is_some_and(|block| block.is_blank());
        for (key, field) in root.entries()?.into_iter().filter(|(key, _)| *key != "approval") {
            if is_near(key, "approval") {
                return Err(field.error("is an unknown key; did you mean approval?"));
            }
            let is_stray = block_is_empty && POLICY_KEYS.contains(&key) || ["quorum", "on_timeout"].contains(&key);
            if is_stray || key.to_lowercase().contains("approv") {
                self.warnings.push(field.warning("is ignored; a policy's keys go inside the `approval` block"));
            }
        }
        let kind = root.section("kind");
        let kind_name = kind.verbatim().unwrap_or_default().trim();
        if is_near(kind_name, QUESTION_KIND) {
            return Err(kind.error(format_args!("is unknown; did you mean {QUESTION_KIND}?")));
        }
        let name = root.optional("name", Field::glob)?.unwrap_or_else(|| name_from(path));
        self.read_tool(&root, name, kind_name == QUESTION_KIND)
    }

    fn read_tool(&mut self, item: &Field, name: String, is_question: bool) -> Result<()> {
        let name_field = item.section("name");
        if let Some(first) = self.places.insert(name.to_lowercase(), name_field.place()) {
            return Err(name_field.error(format_args!("repeats the tool {name} from {first}; define it once")));
        }
        let mut base = self.defaults.clone();
        if is_question {
            if is_glob(&name) {
                return Err(name_field.error("of a human_approval tool must be a plain name, not a glob"));
            }
            base.question = true;
            base.approver = Approver::Any;
            base.prompt = item.optional("prompt", Field::text)?;
            base.timeout_secs = item.optional("timeout_secs", Field::seconds)?.unwrap_or(base.timeout_secs);
        } else if item.get("approval").is_none() {
            return Ok(());
        }

        let block = item.section("approval");
        let (required, policy) = read_block(&block, &base, &self.config.operating)?;
        let own_doubts = doubts::of_policy(&policy, self.config);
        self.warnings.extend(own_doubts.iter().map(|doubt| block.warning(doubt)));
        let rules = block.section("rules").list(|item| {
            let rule = read_rule(item, &policy, &self.config.operating)?;
            let new_doubts = doubts::of_policy(&rule.policy, self.config).into_iter();
            self.warnings.extend(new_doubts.filter(|new| !own_doubts.contains(new)).map(|doubt| item.warning(doubt)));
            Ok(rule)
        })?;
        let question = is_question.then(|| {
            let description = item.optional("description", Field::text)?;
            Ok(Question { name: name.clone(), description, prompt: base.prompt, timeout_secs: policy.timeout_secs })
        });
        let question = question.transpose()?;
        self.tools.push(Tool { name, origin: name_field.place(), required, policy, rules, question });
        Ok(())
    }
}

/// `refund.yaml` and `refund/tool.yaml` both define `refund`.
fn name_from(path: &Path) -> String {
    let stem = path.file_stem().filter(|stem| !stem.eq_ignore_ascii_case("tool"));
    stem.or_else(|| path.parent()?.file_name()).unwrap_or_default().to_string_lossy().trim().into()
}
