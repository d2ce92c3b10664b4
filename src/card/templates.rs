//! The layouts and the words of one language: embedded, or with a user's files over them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Kwargs;
use minijinja::{Environment, ErrorKind, Value};
use signoff_channels::Text;

use super::{Error, markup};

macro_rules! embed {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../templates/card/", $name)))),*] };
}

const FILES: &[(&str, &str)] =
    embed!("card.j2", "details.j2", "outcome.j2", "bystander.j2", "context.j2", "note.j2", "ru.yaml", "en.yaml");

/// Bounds the time and memory that a user's template can take: a few milliseconds and megabytes.
pub(super) const FUEL: u64 = 50_000;

pub(super) type Rendered<T> = Result<T, minijinja::Error>;

pub(super) struct Templates {
    layouts: Environment<'static>,
    /// Apart from the layouts, so that a word cannot call `say` and recurse without end.
    words: Arc<Environment<'static>>,
    /// What is wrong with the first of the user's files that cannot be used.
    pub fault: Option<String>,
}

impl Templates {
    pub fn embedded(language: &'static str) -> Result<Self, Error> {
        Self::new(language, HashMap::new())
    }

    /// `None` if the folder holds no file that we know.
    pub fn overridden(language: &'static str, dir: &Path) -> Result<Option<Self>, Error> {
        let unreadable = |path: &Path, source| Error::Unreadable { path: path.to_owned(), source };
        dir.read_dir().map_err(|source| unreadable(dir, source))?;
        let mut files = HashMap::new();
        for (name, path) in FILES.iter().map(|(name, _)| (*name, dir.join(name))).filter(|(_, path)| path.exists()) {
            files.insert(name, std::fs::read_to_string(&path).map_err(|source| unreadable(&path, source))?);
        }
        (!files.is_empty()).then(|| Self::new(language, files)).transpose()
    }

    fn new(language: &'static str, overrides: HashMap<&'static str, String>) -> Result<Self, Error> {
        let fuel = (!overrides.is_empty()).then_some(FUEL);
        let words_file = format!("{language}.yaml");
        let embedded_words = embedded_file(&words_file).ok_or(Error::Language(language))?;
        let own_words = overrides.get(words_file.as_str()).cloned();

        let fault = FILES.iter().find_map(|(name, _)| {
            let error = compile(name, overrides.get(name)?).err()?;
            Some(format!("{name}: {error}"))
        });

        let (mut words, parsed) = (environment(fuel), OnceLock::new());
        words.set_loader(move |key| {
            let all: &HashMap<_, _> = parsed.get_or_init(|| {
                let files = [embedded_words].into_iter().chain(own_words.as_deref());
                files.filter_map(|yaml| or_warn(parse_words(yaml))).flatten().collect()
            });
            Ok(all.get(key).cloned())
        });
        let words = Arc::new(words);

        let (mut layouts, spoken) = (environment(fuel), Arc::clone(&words));
        layouts.set_loader(move |name| {
            Ok(overrides.get(name).map(String::as_str).or_else(|| embedded_file(name)).map(str::to_owned))
        });
        layouts.add_function("say", move |key: &str, arguments: Kwargs| {
            spoken.get_template(key)?.render(arguments).map(markup::own)
        });
        Ok(Self { layouts, words, fault })
    }

    pub fn render(&self, layout: &str, variables: Value) -> Rendered<Text> {
        Ok(markup::to_text(&self.layouts.get_template(layout)?.render(variables)?))
    }

    /// One entry of the language's words, as plain text.
    pub fn say(&self, key: &str, arguments: Value) -> Rendered<String> {
        Ok(markup::to_text(&self.words.get_template(key)?.render(arguments)?).to_string().replace('\n', " "))
    }
}

/// A user's template must never stop a card, so its failure is only logged.
pub(super) fn or_warn<T>(rendered: Rendered<T>) -> Option<T> {
    rendered.inspect_err(|error| tracing::warn!(%error, "a card template failed, so the default is used")).ok()
}

fn compile(name: &str, source: &str) -> Rendered<()> {
    let compile = |name: &str, source: &str| environment(None).add_template_owned(name.to_owned(), source.to_owned());
    if name.ends_with(".yaml") {
        return parse_words(source)?.iter().try_for_each(|(key, words)| compile(key, words));
    }
    compile(name, source)
}

pub(super) fn parse_words(yaml: &str) -> Rendered<HashMap<String, String>> {
    serde_saphyr::from_str(yaml).map_err(|error| minijinja::Error::new(ErrorKind::SyntaxError, error.to_string()))
}

pub(super) fn embedded_file(name: &str) -> Option<&'static str> {
    FILES.iter().find(|(known, _)| *known == name).map(|(_, source)| *source)
}

fn environment(fuel: Option<u64>) -> Environment<'static> {
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
    let mut environment = Environment::new();
    environment.set_syntax(syntax.build().expect("the delimiters are the default ones"));
    environment.set_fuel(fuel);
    markup::install(&mut environment);
    environment
}
