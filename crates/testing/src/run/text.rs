//! Holding a step's text against what is expected of it, and capturing values from it.

use boardhand_api::Error;
use boardhand_lab::limits;
use regex::Regex;

use super::fault::Fault;
use crate::{
    file::{Expect, Step, number},
    values::{Usage, Values},
};

/// The first thing that is not as expected. An error is a value that cannot be put in.
type Unmet = Result<Option<Fault>, Error>;

/// A number by its name, for the spread over the rounds.
pub(super) type Measure = (String, f64);

/// Adds what the step's patterns capture to `values`, and its numbers to `measures`, also one that is out of range.
pub(super) fn check(step: &Step, text: &str, values: &mut Values, measures: &mut Vec<Measure>) -> Unmet {
    let Expect { contains, not_contains, matches, not_matches, ranges, .. } = &step.expect;
    let before = values.clone();
    let regex = |key, template| limits::pattern(key, &before.fill(template, Usage::Pattern)?);
    let patterns = matches.iter().map(|template| regex("match", template)).collect::<Result<Vec<_>, _>>()?;
    for (pattern, template) in patterns.iter().zip(matches) {
        let Some(found) = pattern.captures(text) else {
            return Ok(Some(Fault::fail(format!("the output does not match `{template}`")).with_kind(template)));
        };
        for (name, value) in
            pattern.capture_names().flatten().filter_map(|name| Some((name, found.name(name)?.as_str())))
        {
            values.capture(name, value);
            measures.extend(number(value).map(|number| (name.to_owned(), number)));
        }
    }
    for range in ranges {
        let Some((pattern, group)) = patterns.iter().find_map(|it| Some((it, group_of(it, range.group.as_deref())?)))
        else {
            continue;
        };
        let (name, [low, high]) = (pattern.capture_names().nth(group).flatten(), range.numbers(&before)?);
        let mut found =
            pattern.captures_iter(text).map(|found| found.get(group).map_or("", |it| it.as_str())).peekable();
        if name.is_none() {
            measures.extend(found.peek().and_then(|first| number(first)).map(|number| (step.name.clone(), number)));
        }
        // Each reading counts, or a bad one could hide behind a good one.
        if let Some(bad) = found.find(|found| !number(found).is_some_and(|number| (low..=high).contains(&number))) {
            let (group, name) = (name, name.unwrap_or("the number"));
            let reason = match number(bad) {
                Some(number) if number < low => format!("{name} is {bad}, which is less than {low}"),
                Some(_) => format!("{name} is {bad}, which is more than {high}"),
                None => format!("{} is {bad:.40?}, which is no number", group.unwrap_or("what has matched")),
            };
            return Ok(Some(Fault::fail(reason)));
        }
    }
    for template in contains {
        let wanted = before.fill(template, Usage::Text)?;
        if !text.contains(&wanted) {
            return Ok(Some(Fault::fail(format!("the output lacks `{}`", before.shown(template))).with_kind(template)));
        }
    }
    for template in not_contains {
        if let Some(at) = text.find(&before.fill(template, Usage::Text)?) {
            return Ok(Some(forbidden(text, at, template)));
        }
    }
    for template in not_matches {
        if let Some(found) = regex("not_match", template)?.find(text) {
            return Ok(Some(forbidden(text, found.start(), template)));
        }
    }
    Ok(None)
}

/// The index of the group of this name, or else of the first.
fn group_of(pattern: &Regex, name: Option<&str>) -> Option<usize> {
    match name {
        Some(name) => pattern.capture_names().position(|own| own == Some(name)),
        None => (pattern.captures_len() > 1).then_some(1),
    }
}

fn forbidden(text: &str, at: usize, template: &str) -> Fault {
    let line = text[text[..at].rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
    Fault::fail(format!("the output has `{template}`, which it must not: {line:.200}"))
        .with_kind(format!("not {template}"))
}
