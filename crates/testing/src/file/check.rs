//! Checking a whole test against the config and the policy, before anything is opened or typed.

use boardhand_api::{Code, Error};
use boardhand_lab::{Caller, Lab, SECRET_VARIABLES, limits};
use boardhand_toolset::arguments::suggest;

use super::{
    Expect, Step, Test,
    node::Fault,
    step::{PATTERNS, templates, without_link},
};
use crate::{
    tools::Kind,
    values::{self, SECRET_PREFIX, Usage, Values},
};

/// What a value that is yet to be captured is taken for. It is a number, and two hex digits.
const STAND_IN: &str = "10";

impl Test {
    /// Returns the values that each round on `board` starts with. `given` replace the file's own.
    pub(crate) fn check(
        &self,
        lab: &Lab,
        caller: &Caller,
        board: &str,
        given: &[(String, String)],
    ) -> Result<Values, Error> {
        let mut values = Values::default();
        self.values.iter().chain(given).for_each(|(name, text)| values.set(name, text));
        values.set("board", without_link(board));
        values.set("round", "1");
        let mut checker =
            Checker { test: self, lab, caller, board, known: values.clone(), values, may_make_files: false };
        for step in self.all_steps() {
            checker.step(step).map_err(|fault| fault.within(&step.title).in_file(&self.source))?;
        }
        Ok(checker.values)
    }

    /// Whether a step uses the value of this name.
    pub fn uses(&self, name: &str) -> bool {
        let mut all = self.all_steps().flat_map(Step::templates);
        all.any(|(template, _)| values::names(template).is_ok_and(|names| names.contains(&name)))
    }
}

impl Step {
    /// Each with its line.
    fn templates(&self) -> impl Iterator<Item = (&str, u64)> {
        let arguments =
            self.arguments.iter().flat_map(|(_, value, line)| templates(value).into_iter().map(|it| (it, *line)));
        arguments.chain(self.expect.templates().map(|it| (it.as_str(), self.expect.line)))
    }
}

struct Checker<'a> {
    test: &'a Test,
    lab: &'a Lab,
    caller: &'a Caller,
    board: &'a str,
    values: Values,
    /// The same, and a stand-in for each that the steps so far capture.
    known: Values,
    /// A step so far runs on this machine or writes to it.
    may_make_files: bool,
}

impl Checker<'_> {
    fn step(&mut self, step: &Step) -> Result<(), Fault> {
        if let Some(obstacle) = (self.test.tools.obstacle)(&step.tool.name) {
            let error = Error::new(Code::NotAllowed, format!("{} cannot be used", step.tool.name)).with_hint(obstacle);
            return Err(Fault { line: step.line, error });
        }
        for (template, line) in step.templates() {
            let names = values::names(template).map_err(|error| Fault { line, error })?;
            names.into_iter().try_for_each(|name| self.find_value(name)).map_err(|error| Fault { line, error })?;
        }
        self.call(step).map_err(|error| {
            let is_named = |(name, ..): &&(String, _, u64)| error.message.contains(&format!("`{name}`"));
            Fault { line: step.arguments.iter().find(is_named).map_or(step.line, |(.., line)| *line), error }
        })?;
        if step.kind() == Kind::Open {
            self.known.capture("session", STAND_IN);
        }
        self.expectation(&step.expect).map_err(|error| Fault { line: step.expect.line, error })
    }

    fn find_value(&mut self, name: &str) -> Result<(), Error> {
        let Some(secret) = name.strip_prefix(SECRET_PREFIX) else {
            return self.known.has(name).then_some(()).ok_or_else(|| {
                Error::invalid(format!("`{name}` has no value"))
                    .with_hint(format!("Capture it in an earlier step with (?<{name}>...), or give it under `values`."))
            });
        };
        // Only variables that the user has set for this purpose can be read, whoever has written the test.
        let variable = format!("{SECRET_VARIABLES}{}", secret.to_uppercase());
        let text = self.lab.environment.nonempty_variable(&variable).ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!("the secret `{secret}` comes from the variable {variable}, which is not set"),
            )
            .with_hint("The user can set it where boardhand is started.")
        })?;
        [&mut self.values, &mut self.known].into_iter().for_each(|values| values.set(name, text));
        Ok(())
    }

    fn call(&mut self, step: &Step) -> Result<(), Error> {
        let target = step.target(&self.known, self.test.board.as_deref(), self.board)?;
        if step.kind() == Kind::Close && (target.as_deref() == Some(self.board) || step.is_given_as("all", "true")) {
            return Err(Error::invalid("the test needs its board's console until it ends, so it cannot close that")
                .with_hint("Name another session, such as BOARD/ssh."));
        }
        let may_have_made_files = self.may_make_files;
        self.may_make_files |= matches!(target.as_deref(), Some("shell" | "powershell" | "pty" | "pipe"))
            || step.is_given_as("direction", "pull")
            || step.given("save_to").is_some();
        let is_captured =
            |template: &str| values::names(template).into_iter().flatten().any(|it| self.known.is_captured(it));
        let checked = step.prepare(&self.known, target, Usage::Code).and_then(|call| call.check(self.lab, self.caller));
        // Any text will do in a pattern, but elsewhere the stand-in may be what is wrong.
        let is_doubtful = |(name, value, _): &(String, _, u64), error: &Error| {
            let may_be_about_it = error.code != Code::InvalidArgument || error.message.contains(&format!("`{name}`"));
            may_be_about_it && !PATTERNS.contains(&name.as_str()) && templates(value).into_iter().any(is_captured)
        };
        match checked {
            Err(error) if error.code != Code::NotAllowed && step.arguments.iter().any(|it| is_doubtful(it, &error)) => {
                Ok(())
            }
            Err(error) if error.code == Code::NotFound && may_have_made_files => Ok(()),
            Err(error) if step.expect.errors.contains(&error.code) => Ok(()),
            checked => checked,
        }
    }

    /// Refuses text that would be found in any output, or in none.
    fn sought(&self, template: &str) -> Result<(), Error> {
        let text = self.known.fill(template, Usage::Text)?;
        if let Some(name) = values::names(template)?.into_iter().find(|name| self.known.is_empty(name)) {
            Err(Error::invalid(format!("the value `{name}` is empty, so it would be found in any output"))
                .with_hint(""))
        } else if self.lab.masked(&text) != text {
            Err(Error::invalid("a secret cannot be looked for, since it is masked in the output")
                .with_hint(r"Each of its bytes is a star there, which '\*{8}' matches."))
        } else {
            Ok(())
        }
    }

    fn expectation(&mut self, expect: &Expect) -> Result<(), Error> {
        expect.sought().try_for_each(|template| self.sought(template))?;
        let regex = |key, template| limits::pattern(key, &self.known.fill(template, Usage::Pattern)?);
        expect.not_matches.iter().try_for_each(|template| regex("not_match", template).map(drop))?;
        let patterns = expect.matches.iter().map(|template| regex("match", template)).collect::<Result<Vec<_>, _>>()?;
        let groups = Vec::from_iter(patterns.iter().flat_map(|pattern| pattern.capture_names().flatten()));
        for range in &expect.ranges {
            match &range.group {
                None if patterns.iter().all(|pattern| pattern.captures_len() < 2) => {
                    return Err(Error::invalid("`between` needs a `match` with a group")
                        .with_hint(r"Such as match: 'temp=(\d+)'."));
                }
                Some(group) if !groups.contains(&group.as_str()) => {
                    return Err(Error::invalid(format!("`match` has no group (?<{group:.80}>...)"))
                        .with_hint(suggest(group, groups.iter().copied(), "groups")));
                }
                _ => {}
            }
            let [low, high] = range.numbers(&self.known)?;
            if low > high
                && range.bounds.iter().flatten().all(|bound| values::names(bound).is_ok_and(|it| it.is_empty()))
            {
                return Err(Error::invalid("`between` has its greater number first").with_hint("Swap the two."));
            }
        }
        if let Some(name) = groups.iter().find(|name| values::BUILT_IN.contains(name)) {
            return Err(
                Error::invalid(format!("the value `{name}` is the runner's own")).with_hint("Rename the group.")
            );
        }
        groups.iter().for_each(|name| self.known.capture(name, STAND_IN));
        Ok(())
    }
}
