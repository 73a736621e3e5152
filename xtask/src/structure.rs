//! The rules of `docs/architecture.md` that the compiler does not check.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use regex::Regex;

use crate::Result;

/// A type that is spread over more files is one large file in disguise.
const MAX_FILES_OF_A_TYPE: usize = 4;
/// Only these may name a tool or an older set. The others serve every front alike.
const FRONT_CRATES: [&str; 2] = ["boardhand", "compat"];
const TOOL_OR_OLDER_SET: &str = concat!(
    r"\b(console_(open|run|send|wait|read|control|close)|board_(list|enter|power|flash|transfer|boots|events|test)",
    r"|bus_(i2c|spi|gpio|pwm|can)|debug_(inspect|run|command))\b|(?i:toolkit|pty.?(mcp.)?server)|SetName",
);

/// A crate's source, by the path of each module.
type Modules = BTreeMap<Vec<String>, String>;

pub fn check() -> Result {
    let mut faults = Vec::new();
    for folder in fs::read_dir(boardhand_testbed::repository().join("crates"))? {
        let (folder, mut modules) = (folder?, Modules::new());
        let name = folder.file_name().to_string_lossy().into_owned();
        read(&folder.path().join("src"), &[], &mut modules)?;
        let mut found = spread_types(&modules);
        found.extend((!FRONT_CRATES.contains(&name.as_str())).then(|| tool_names(&modules)).into_iter().flatten());
        found.extend((name == "lab").then(|| circle(&modules)).flatten());
        faults.extend(found.into_iter().map(|fault| format!("{name}: {fault}")));
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

fn read(folder: &Path, parent: &[String], modules: &mut Modules) -> Result {
    for file in fs::read_dir(folder)? {
        let path = file?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let is_parents = matches!(name.as_str(), "mod" | "lib" | "main");
        let module = Vec::from_iter(parent.iter().cloned().chain((!is_parents).then_some(name)));
        if path.is_dir() {
            read(&path, &module, modules)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            modules.insert(module, fs::read_to_string(path)?);
        }
    }
    Ok(())
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("valid")
}

fn spread_types(modules: &Modules) -> Vec<String> {
    let inherent = regex(r"(?m)^impl(?:<.*?>)? (\w+)(?:<[^ ]*>)? \{");
    let mut files = BTreeMap::<&str, BTreeSet<_>>::new();
    for (module, source) in modules {
        for (_, [name]) in inherent.captures_iter(source).map(|found| found.extract()) {
            files.entry(name).or_default().insert(module);
        }
    }
    let spread = files.into_iter().filter(|(_, files)| files.len() > MAX_FILES_OF_A_TYPE);
    spread.map(|(name, files)| format!("`{name}` has methods in {} files", files.len())).collect()
}

fn tool_names(modules: &Modules) -> Vec<String> {
    let name = regex(TOOL_OR_OLDER_SET);
    let first = |(module, source): (&Vec<String>, &String)| {
        Some(format!("{} names `{}`", module.join("::"), name.find(source)?.as_str()))
    };
    modules.iter().filter_map(first).collect()
}

/// Modules that use each other in a circle, if there are any.
fn circle(modules: &Modules) -> Option<String> {
    let mut uses = BTreeMap::from_iter(modules.keys().map(|module| (module, used_by(module, modules))));
    // What uses nothing that is left, or is used by nothing that is left, is in no circle.
    while let Some(free) = uses.keys().copied().find(|module| {
        uses[module].iter().all(|used| !uses.contains_key(used)) || uses.values().all(|used| !used.contains(*module))
    }) {
        uses.remove(free);
    }
    let names =
        Vec::from_iter(uses.keys().map(|module| if module.is_empty() { "crate".into() } else { module.join("::") }));
    (!names.is_empty()).then(|| format!("these use each other in a circle: {}", names.join(", ")))
}

/// The other modules that `module` imports from or declares, outside its tests.
fn used_by(module: &[String], modules: &Modules) -> BTreeSet<Vec<String>> {
    if module.last().is_some_and(|name| name == "tests") {
        return BTreeSet::new();
    }
    let source = modules[module].split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let trees = regex(r"\buse ([^;]+);|\bmod (\w+);|\b((?:crate|super)(?:::\w+)+)");
    let mut used = BTreeSet::new();
    for (_, [tree]) in trees.captures_iter(source).map(|found| found.extract()) {
        for path in paths(tree) {
            let mut target = module.to_vec();
            for segment in path {
                match segment {
                    "crate" => target.clear(),
                    "super" => drop(target.pop()),
                    "self" => {}
                    name => target.push(name.into()),
                }
            }
            while !modules.contains_key(&target) && target.pop().is_some() {}
            used.insert(target);
        }
    }
    used.remove(module);
    used
}

/// Each path of a `use` tree such as `a::{b, c::d}`.
fn paths(tree: &str) -> Vec<Vec<&str>> {
    let (mut paths, mut path, mut depths) = (Vec::new(), Vec::new(), vec![0]);
    for token in regex(r"\w+|[{},]").find_iter(tree).map(|token| token.as_str()).chain([","]) {
        match token {
            "{" => depths.push(path.len()),
            "," | "}" => {
                let depth = depths.last().copied().unwrap_or_default();
                paths.extend((path.len() > depth).then(|| path.clone()));
                depths.pop_if(|_| token == "}");
                path.truncate(depths.last().copied().unwrap_or_default());
            }
            name => path.push(name),
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    fn modules(files: &[(&str, &str)]) -> Modules {
        let path = |name: &str| name.split("::").filter(|part| !part.is_empty()).map(String::from).collect();
        files.iter().map(|(name, source)| (path(name), source.to_string())).collect()
    }

    #[test]
    fn a_circle_is_found_through_nested_imports() {
        let root = ("", "mod a; mod b; mod c;");
        let (a, inner) = (("a", "mod inner; use std::io;"), ("a::inner", "use crate::{b::{self, Thing}, c};"));
        assert_eq!(circle(&modules(&[root, a, inner, ("b", "use super::c::Other;"), ("c", "")])), None);
        let found = circle(&modules(&[root, a, inner, ("b", "fn f() { crate::a::g() }"), ("c", "")]));
        assert_eq!(found.as_deref(), Some("these use each other in a circle: a, a::inner, b"));
    }

    #[test]
    fn only_inherent_methods_count_towards_a_type() {
        let sources = ["impl Wide {", "impl<'a> Wide<'a> {", "impl Wide<'_> {", "impl Wide {", "impl Drop for Wide {"];
        let mut files = Vec::from_iter(["a", "b", "c", "d", "e"].into_iter().zip(sources));
        assert_eq!(spread_types(&modules(&files)), [""; 0]);
        files.push(("f", "impl Wide {"));
        assert_eq!(spread_types(&modules(&files)), ["`Wide` has methods in 5 files"]);
    }

    #[test]
    fn a_tool_or_an_older_set_is_found_in_a_comment() {
        let found =
            tool_names(&modules(&[("a", "// See console_wait."), ("b", "console_cursor"), ("c", "// The Toolkit's")]));
        assert_eq!(found, ["a names `console_wait`", "c names `Toolkit`"]);
    }
}
