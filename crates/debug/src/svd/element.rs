//! An SVD element, with what it takes over by `derivedFrom`.

use std::iter;

use roxmltree::Node;

/// Elements may derive from each other in a circle.
const MAX_DERIVATIONS: usize = 8;
const MAX_INSTANCES: u64 = 4096;

#[derive(Clone, Copy)]
pub(super) struct Element<'a, 'input>(Node<'a, 'input>);

impl<'a, 'input> Element<'a, 'input> {
    pub(super) fn new(node: Node<'a, 'input>) -> Self {
        Self(node)
    }

    pub(super) fn device(self) -> Self {
        Self(self.0.document().root_element())
    }

    pub(super) fn is(self, tag: &str) -> bool {
        self.0.has_tag_name(tag)
    }

    pub(super) fn text(self, tag: &str) -> Option<&'a str> {
        self.lineage().find_map(|node| own_text(node, tag))
    }

    pub(super) fn number(self, tag: &str) -> Option<u64> {
        number(self.text(tag)?)
    }

    /// The elements named `tag` in the child `group`.
    pub(super) fn list(self, group: &str, tag: &str) -> Vec<Self> {
        self.members(group).into_iter().filter(|member| member.is(tag)).collect()
    }

    /// All in the child `group`. One of its own replaces one of the same name that it derives.
    pub(super) fn members(self, group: &str) -> Vec<Self> {
        merged(self.lineage().filter_map(|node| child(node, group)))
    }

    pub(super) fn cluster_members(self) -> Vec<Self> {
        merged(self.lineage()).into_iter().filter(|member| member.is("register") || member.is("cluster")).collect()
    }

    /// The name and the offset of each element of an array, or else of itself.
    pub(super) fn instances(self) -> Vec<(String, u64)> {
        let name = self.text("name").unwrap_or_default();
        let Some(count) = self.number("dim").filter(|count| *count > 1 || name.contains("%s")) else {
            return vec![(name.into(), 0)];
        };
        let name = if name.contains("%s") { name.into() } else { format!("{name}[%s]") };
        let (indexes, step) =
            (self.text("dimIndex").unwrap_or_default(), self.number("dimIncrement").unwrap_or_default());
        let instance = |at| (name.replace("%s", &index(indexes, at).unwrap_or(at.to_string())), step.wrapping_mul(at));
        (0..count.min(MAX_INSTANCES)).map(instance).collect()
    }

    /// The names of a field's values, as they are read.
    pub(super) fn meanings(self) -> Vec<(u64, String)> {
        let sets = self.lineage().flat_map(|node| node.children()).filter(|node| node.has_tag_name("enumeratedValues"));
        let sets = sets.map(Self).filter(|set| set.text("usage") != Some("write"));
        let meaning = |node| Some((number(own_text(node, "value")?)?, own_text(node, "name")?.into()));
        sets.flat_map(Self::lineage).flat_map(|set| set.children()).filter_map(meaning).collect()
    }

    /// Itself, and then what it derives from.
    fn lineage(self) -> impl Iterator<Item = Node<'a, 'input>> {
        iter::successors(Some(self.0), |node| origin(*node)).take(MAX_DERIVATIONS)
    }
}

/// What `derivedFrom` names: by a name in the nearest scope that has it, or by a path with dots.
fn origin<'a, 'input>(node: Node<'a, 'input>) -> Option<Node<'a, 'input>> {
    let path = Vec::from_iter(node.attribute("derivedFrom")?.split('.').map(str::trim));
    let fits = |other: &Node| {
        let mut names = other.ancestors().filter_map(|outer| own_text(outer, "name"));
        *other != node
            && other.tag_name() == node.tag_name()
            && path.iter().rev().all(|name| names.next() == Some(name))
    };
    node.ancestors().skip(1).find_map(|scope| scope.children().find(fits).or_else(|| scope.descendants().find(fits)))
}

fn merged<'a, 'input>(groups: impl Iterator<Item = Node<'a, 'input>>) -> Vec<Element<'a, 'input>> {
    let mut members = Vec::<Element>::new();
    for group in groups {
        let replaced = std::collections::HashSet::<_>::from_iter(members.iter().map(|it| own_text(it.0, "name")));
        let is_new = |node: &Node| node.is_element() && !replaced.contains(&own_text(*node, "name"));
        members.extend(group.children().filter(is_new).map(Element));
    }
    members
}

fn child<'a, 'input>(node: Node<'a, 'input>, tag: &str) -> Option<Node<'a, 'input>> {
    node.children().find(|child| child.has_tag_name(tag))
}

fn own_text<'a>(node: Node<'a, '_>, tag: &str) -> Option<&'a str> {
    child(node, tag)?.text().map(str::trim)
}

/// One of `A,B,C`, `3-6` or `A-D`.
fn index(indexes: &str, at: u64) -> Option<String> {
    match indexes.split_once('-') {
        Some((first, _)) if let Ok(first) = first.trim().parse::<u64>() => Some(first.checked_add(at)?.to_string()),
        Some((first, _)) => (first.trim().chars().next()?..='z').nth(at as usize).map(String::from),
        None => indexes.split(',').nth(at as usize).map(|index| index.trim().into()).filter(|_| !indexes.is_empty()),
    }
}

/// In decimal, in hex after `0x`, or in binary after `#` or `0b`.
pub(super) fn number(text: &str) -> Option<u64> {
    let text = text.trim().trim_start_matches('+').to_lowercase();
    let radix = [("0x", 16), ("#", 2), ("0b", 2), ("", 10)];
    radix.iter().find_map(|(prefix, radix)| Some(u64::from_str_radix(text.strip_prefix(prefix)?, *radix).ok()))?
}
