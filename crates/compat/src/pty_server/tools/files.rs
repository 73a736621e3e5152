//! `pms-*`: the files under `sandboxDir`.

use boardhand_toolset::Effect::{self, Acts, Looks, Saves};
use rmcp::model::ContentBlock;
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::built_in::BuiltIn;
use crate::pty_server::{
    blocks::Blocks,
    journal::{Journal, journal},
    sandbox::{Action, FileRequest, FileResult, FolderEntry, Found},
};

const JOURNAL: Journal = journal!("pms-infra-filesystem");

/// Declares the arguments of tools, each with the path that all have.
macro_rules! arguments {
    ($($name:ident { $($fields:tt)* })+) => {$(
        #[derive(Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        struct $name {
            /// A path in the sandbox. A relative one starts at the working directory.
            path: String,
            $($fields)*
        }
    )+};
}

arguments! {
    Path {}
    Read {
        /// The first line, counted from 1. Default: the file's first.
        start_line: Option<i64>,
        /// The last line to include. Default: the file's last.
        end_line: Option<i64>,
    }
    Write {
        /// The whole new text, of at most 1 MiB.
        contents: String,
    }
    Grep {
        /// An extended regular expression, tried on each line.
        pattern: String,
    }
    Replace {
        /// Made in order, each on the result of the one before.
        replacements: Vec<Replacement>,
    }
    Patch {
        /// A unified diff of this one file. The lines before the first @@ may be left out.
        patch: String,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Replacement {
    /// Literal text. Every occurrence is replaced.
    old_text: String,
    new_text: String,
}

pub fn tools() -> Vec<BuiltIn> {
    vec![
        tool("pms-list-dir", Looks, "List a folder's entries, with their types and sizes.", |it: Path| {
            (it.path, Action::List)
        }),
        tool("pms-make-dir", Saves, "Create a folder and its parents.", |it: Path| (it.path, Action::MakeFolder)),
        tool(
            "pms-read-file",
            Looks,
            "Read a text file, or some of its lines. Returns its path, a blank line, and the text.",
            |it: Read| (it.path, Action::Read { first: it.start_line, last: it.end_line }),
        ),
        tool("pms-write-file", Acts, "Create or overwrite a text file, and any folders that it needs.", |it: Write| {
            (it.path, Action::Write { contents: it.contents })
        }),
        tool("pms-file-info", Looks, "Count a file's lines and bytes.", |it: Path| (it.path, Action::Measure)),
        tool("pms-grep-file", Looks, "Find a file's matching lines, with their numbers and columns.", |it: Grep| {
            (it.path, Action::Grep { pattern: it.pattern })
        }),
        tool(
            "pms-replace-file",
            Acts,
            "Replace literal texts in a file. If one is not found, the file stays as it is.",
            |it: Replace| {
                let replacements = it.replacements.into_iter().map(|it| (it.old_text, it.new_text)).collect();
                (it.path, Action::Replace { replacements })
            },
        ),
        tool(
            "pms-patch-file",
            Acts,
            "Apply a unified diff to a file. If a hunk does not match, the file stays as it is.",
            |it: Patch| (it.path, Action::Patch { patch: it.patch }),
        ),
    ]
}

fn tool<A: DeserializeOwned + JsonSchema + Send + 'static>(
    name: &'static str,
    effect: Effect,
    description: &str,
    translate: fn(A) -> (String, Action),
) -> BuiltIn {
    BuiltIn::new(JOURNAL, name, effect, description, move |client, arguments| async move {
        let (path, action) = translate(arguments);
        let reply = client.call(FileRequest { path, action }).await;
        let mut blocks = Blocks::of(&reply);
        blocks.first = ContentBlock::text(shown(reply.result));
        blocks
    })
}

fn shown(FileResult { path, found }: FileResult) -> String {
    match found {
        Found::None => path,
        Found::Text(text) => format!("{path}\n\n{text}"),
        Found::Size { lines, bytes } => json!({"lines": lines, "bytes": bytes}).to_string(),
        Found::Entries(entries) => Value::from_iter(entries.into_iter().map(entry)).to_string(),
        Found::Hits(hits) => {
            let hits = hits.into_iter().map(|hit| json!({"line": hit.line, "text": hit.text, "cols": hit.columns}));
            Value::from_iter(hits).to_string()
        }
    }
}

fn entry(FolderEntry { name, path, is_folder, bytes }: FolderEntry) -> Value {
    // Callers read the misspelt field.
    let mut entry =
        json!({"name": name, "paath": path, "path": path, "type": if is_folder { "directory" } else { "file" }});
    if let Some(bytes) = bytes {
        entry["size"] = bytes.into();
    }
    entry
}
