use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::time::Duration;

use regex::{Regex, RegexBuilder};

use super::reader::Reader;
use super::section::Section;
use super::yaml::{Node, Value};
use crate::listing::HIDDEN;
use crate::values::number;
use crate::{ConfigError, Setting, Source};

pub type Result<T, E = ConfigError> = std::result::Result<T, E>;

/// One setting, which may be unset, and where it is written.
#[derive(Clone)]
pub struct Field<'a> {
    /// Such as `devices.cam.serial.port`, or a variable's name.
    pub key: String,
    /// The key with `*` for each name that the user chose, such as `devices.*.serial.port`.
    pub generic_key: String,
    pub reader: &'a Reader<'a>,
    origin: Origin<'a>,
    /// Its file, if that is not the config itself.
    file: Option<&'a Path>,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    File(&'a Node),
    Variable(&'a str),
    /// Text that boardhand supplies, which is not listed.
    Fixed(&'static str),
}

impl<'a> Field<'a> {
    pub(super) fn root(node: &'a Node, reader: &'a Reader<'a>) -> Self {
        Self { key: String::new(), generic_key: String::new(), reader, origin: Origin::File(node), file: None }
    }

    pub(super) fn child(&self, name: &str, node: &'a Node) -> Self {
        let join = |parent: &str| if parent.is_empty() { name.into() } else { format!("{parent}.{name}") };
        Self { key: join(&self.key), generic_key: join(&self.generic_key), origin: Origin::File(node), ..*self }
    }

    fn entry(&self, name: &str, node: &'a Node) -> Self {
        Self { generic_key: format!("{}.*", self.generic_key), ..self.child(name, node) }
    }

    /// An entry of this field that the file does not have. Variables can still set its keys.
    pub fn unset_entry(&self, name: &str) -> Self {
        self.entry(name, &Node::NULL)
    }

    /// The name and path of each included file, and its content as an entry of this field.
    pub fn included_files(&self) -> impl Iterator<Item = (&'a str, &'a Path, Result<Self, String>)> {
        self.reader.included.iter().map(|(file, root)| {
            let field = |root| Self { file: Some(&file.path), ..self.entry(&file.name, root) };
            (file.name.as_str(), file.path.as_path(), root.as_ref().map(field).map_err(String::clone))
        })
    }

    /// Reads a field that holds fixed keys, and warns of any that `read` does not ask for.
    pub fn section<T>(&self, read: impl Fn(&Section<'a>) -> Result<T>) -> Result<T> {
        Section::read(self, read)
    }

    /// The entries of a field whose keys are names that the user chose.
    pub fn entries(&self) -> Result<impl Iterator<Item = (&'a str, Self)> + use<'a>> {
        let parent = self.clone();
        Ok(self.map()?.iter().map(move |(name, node)| (name.as_str(), parent.entry(name, node))))
    }

    /// A field that is missing or empty has no keys.
    pub(super) fn map(&self) -> Result<&'a [(String, Node)]> {
        match self.value() {
            Value::Map(entries) => Ok(entries),
            Value::Null => Ok(&[]),
            Value::Text(text) if text.is_empty() => Ok(&[]),
            Value::List(items) if items.is_empty() => Ok(&[]),
            _ => Err(self.error("must hold `key: value` lines, with a space after each colon")),
        }
    }

    /// The variable of this name in the field's place, if it is set.
    pub fn overridden_by(&self, name: &str) -> Self {
        let text = self.reader.environment.nonempty_variable(name).filter(|_| !self.reader.is_dry_run());
        let Some(text) = text else { return self.clone() };
        self.reader.list(Setting { variable: Some(name.into()), ..Setting::new(&self.key, text, Source::Variable) });
        Self { key: name.into(), origin: Origin::Variable(text), ..self.clone() }
    }

    /// A setting that only a variable can give, and that is listed under the variable's name.
    pub fn variable(name: &str, reader: &'a Reader<'a>) -> Self {
        Self::root(&Node::NULL, reader).child(name, &Node::NULL).overridden_by(name)
    }

    pub fn replaced_by(self, text: &'static str) -> Self {
        Self { origin: Origin::Fixed(text), ..self }
    }

    /// Marks a key that goes into `allow`: it takes effect only after trust, and stays as first loaded.
    pub fn guarded(self) -> Self {
        self.reader.collected.borrow_mut().guarded.push(self.key.clone());
        self
    }

    /// Whether the file has the key, even with no value.
    pub(super) fn is_present(&self) -> bool {
        matches!(self.origin, Origin::File(node) if node.line > 0)
    }

    /// Whether the file gives no value. Empty text and an empty list are values.
    pub fn is_null(&self) -> bool {
        matches!(self.value(), Value::Null)
    }

    pub fn is_variable(&self) -> bool {
        matches!(self.origin, Origin::Variable(_))
    }

    /// What the file has here.
    pub(super) fn value(&self) -> &'a Value {
        match self.origin {
            Origin::File(node) => &node.value,
            _ => &Value::Null,
        }
    }

    /// A sentence about this field, which starts with where it is.
    pub(super) fn remark(&self, predicate: &str) -> String {
        let key = if self.key.is_empty() { "the config" } else { &self.key };
        match (self.origin, self.reader.document) {
            (Origin::File(node), Some(document)) => {
                format!("{}:{}: {key} {predicate}", self.file.unwrap_or(&document.path).display(), node.line)
            }
            _ => format!("the variable {key} {predicate}"),
        }
    }

    pub fn error(&self, problem: &str) -> ConfigError {
        let hint = match self.origin {
            Origin::File(_) | Origin::Fixed(_) => "Correct that key; the file is read again on the next call.",
            Origin::Variable(_) => "Correct or unset that variable, and start boardhand again.",
        };
        ConfigError::new(self.remark(problem), hint)
    }

    pub fn warn(&self, predicate: &str) {
        self.reader.warn(self.remark(predicate));
    }

    /// Warns that the field waits for trust. Returns the error for a caller that needs it.
    pub fn withhold(&self) -> ConfigError {
        let remedy = self.reader.document.map(|document| document.remedy()).unwrap_or_default();
        let message = self.remark(&format!("counts only after {remedy}"));
        self.reader.warn(message.clone());
        self.reader.collected.borrow_mut().withheld.push(self.key.clone());
        ConfigError::new(message, "Read the config, and run `boardhand trust` if you agree with it.")
    }

    /// Sets what `boardhand config` shows for a value in the file. By default it is shown as written.
    pub(super) fn list_as(&self, value: &str) {
        if let Origin::File(_) = self.origin {
            self.reader.list(Setting::new(&self.key, value, Source::File));
        }
    }

    /// Sets what `boardhand config` shows if neither the file nor a variable gives a value.
    pub(super) fn list_default(&self, value: impl ToString) {
        if !self.is_variable() {
            let setting = Setting::new(&self.key, &value.to_string(), Source::Default);
            self.reader.collected.borrow_mut().defaults.push(setting);
        }
    }

    /// The text as written. Empty text counts as unset.
    pub fn text(&self) -> Result<Option<&'a str>> {
        match (self.origin, self.value()) {
            (Origin::Variable(text) | Origin::Fixed(text), _) => Ok(Some(text)),
            (_, Value::Text(text)) => {
                Ok(Some(text.as_str()).filter(|text| !text.is_empty()).inspect(|text| self.list_as(text)))
            }
            (_, Value::Null) => Ok(None),
            _ => Err(self.error("must be one value; quote text that starts with [ or {")),
        }
    }

    pub fn string(&self) -> Result<Option<String>> {
        Ok(self.text()?.map(String::from))
    }

    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>> {
        self.text()?.map(parse).transpose().map_err(|problem| self.error(&problem))
    }

    /// A list's items. A single value is a list of one.
    pub(super) fn items(&self) -> Vec<Self> {
        let Value::List(items) = self.value() else { return vec![self.clone()] };
        let item =
            |(index, node)| Self { key: format!("{}[{index}]", self.key), origin: Origin::File(node), ..self.clone() };
        items.iter().enumerate().map(item).collect()
    }

    pub fn each<T>(&self, read: impl Fn(&Self) -> Result<Option<T>>) -> Result<Vec<T>> {
        self.items().iter().filter_map(|item| read(item).transpose()).collect()
    }

    /// An absolute path. One in the file starts at the file's folder, and one in a variable at
    /// the working directory.
    pub fn path(&self) -> Result<Option<PathBuf>> {
        self.path_from(&self.reader.folder)
    }

    /// The same, with `folder` in place of the file's.
    pub fn path_from(&self, folder: &Path) -> Result<Option<PathBuf>> {
        let environment = self.reader.environment;
        let start = match self.origin {
            Origin::File(_) | Origin::Fixed(_) => folder,
            Origin::Variable(_) => &environment.cwd,
        };
        self.parse(|text| {
            if text.contains(char::is_control) {
                return Err("has a control character; put a Windows path in single quotes".into());
            }
            let text = text.trim().replace(['/', '\\'], MAIN_SEPARATOR_STR);
            if !cfg!(windows) && text.get(1..3) == Some(":/") {
                return Err("is a path on a Windows drive, which this system does not have".into());
            }
            let text = PathBuf::from(text);
            let path = match (text.strip_prefix("~"), &environment.home) {
                (Ok(rest), Some(home)) => home.join(rest),
                (Ok(_), None) => return Err("starts with ~, but there is no home folder".into()),
                (Err(_), _) => start.join(text),
            };
            let path: PathBuf = path.components().collect();
            self.list_as(&dunce::simplified(&path).to_string_lossy());
            Ok(path)
        })
    }

    /// A program's name, which is looked up on `PATH` later, or its absolute path.
    pub fn program(&self) -> Result<Option<String>> {
        match self.text()? {
            Some(text) if text.contains(['/', '\\']) => Ok(self.path()?.map(|path| path.display().to_string())),
            _ => self.string(),
        }
    }

    /// A program and its arguments.
    pub fn argv(&self) -> Result<Option<Vec<String>>> {
        if !matches!(self.value(), Value::List(_) | Value::Null) {
            return Err(self.error("must be a list, as in [program, argument], since no shell runs it"));
        }
        let items = self.items();
        let Some((program, arguments)) = items.split_first() else { return Ok(None) };
        let Some(program) = program.program()? else { return Ok(None) };
        let arguments = arguments.iter().map(|argument| match argument.value() {
            Value::Text(text) => {
                // An argument may be a secret, such as a power switch's password, and nothing marks it as one.
                argument.list_as(HIDDEN);
                Ok(text.clone())
            }
            _ => Err(argument.error("must be text; put it in quotes")),
        });
        std::iter::once(Ok(program)).chain(arguments).collect::<Result<_>>().map(Some)
    }

    /// Claims the command in this field. Returns the arguments that the user trusted, if any.
    pub(super) fn claim_command(&self, argv: &[String]) -> Option<&'a [String]> {
        self.reader.claim(&["command", &self.reader.folder.to_string_lossy(), &self.key], argv)
    }

    pub fn milliseconds(&self) -> Result<Option<Duration>> {
        const DAY: u64 = 24 * 60 * 60 * 1000;
        self.parse(|text| number(text, 1..=DAY).map(Duration::from_millis))
    }
}

pub fn pattern(text: &str) -> Result<Regex, String> {
    compile(&RegexBuilder::new(text))
}

/// A pattern that ignores case, and whose `^` and `$` match at every line.
pub fn loose_pattern(text: &str) -> Result<Regex, String> {
    compile(RegexBuilder::new(text).case_insensitive(true).multi_line(true))
}

fn compile(builder: &RegexBuilder) -> Result<Regex, String> {
    builder.build().map_err(|error| {
        // The lines before the last one quote the pattern.
        let message = error.to_string();
        let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("is not a valid regular expression: {cause}")
    })
}
