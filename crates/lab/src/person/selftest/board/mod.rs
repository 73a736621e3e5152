//! The test of a configured board, on each of its links.

mod commands;
mod trial;

use std::{sync::Arc, time::Duration};

use boardhand_api::{Code, Error, JobReport, Reply, Status};
use boardhand_config::{Board, ConsoleSettings, LinkKind};
use boardhand_dialect::{CommandSet, Dialect};
use boardhand_link::{LineErrors, Uart, wait_at_most};
use boardhand_triage::{Prompt, State};
use tokio_util::sync::CancellationToken;

use self::trial::{Runner, explain};
use super::{
    adapter,
    redact::Redactor,
    report::{Check, LinkReport},
};
use crate::{
    context::Context,
    jobs,
    registry::Entry,
    sessions::{self, Need},
};

pub(super) const LIMITS: &str = "This is a sample: a rare fault of the line may not show in it. Output that a \
    background program prints meanwhile counts as a difference.";

/// As long as `boardhand run` looks for a prompt.
const PROMPT_LIMIT: Duration = Duration::from_secs(30);
/// A login or an unlock that has begun may outlast that.
const LOGIN_LIMIT: Duration = Duration::from_secs(90);
/// After an interruption, for a half-typed line to be cleared or an entered one to end.
const STOP_LIMIT: Duration = Duration::from_secs(3);

pub(super) struct BoardTest<'a> {
    cx: Context<'a>,
    board: Board,
    links: Vec<LinkKind>,
    is_at_bootloader: bool,
}

impl<'a> BoardTest<'a> {
    pub(super) fn new(cx: Context<'a>, name: String, only: Option<LinkKind>) -> Self {
        let board = cx.config.board(&name).cloned().unwrap_or_default();
        let links = board.links().filter(|link| only.is_none_or(|only| only == *link)).collect();
        Self { cx, board, links, is_at_bootloader: false }
    }

    pub(super) fn plan(&self) -> Vec<String> {
        let links = Vec::from_iter(self.links.iter().map(ToString::to_string)).join(", ");
        let mut plan = vec![
            format!("This tests the board over: {links}. It does not reboot it, boot it or write a file."),
            "It finds the prompt as `boardhand run` does: with control keys, the configured login, and".into(),
            "where the prompt leaves doubt, `echo $((6*7))...` and `version`.".into(),
            "At a POSIX shell it defines the functions and the EXIT trap that `run` uses, which stay, and runs:".into(),
        ];
        for link in &self.links {
            for line in commands::listed(&commands::for_shell(self.console(*link).encoding)) {
                if !plan.contains(&line) {
                    plan.push(line);
                }
            }
        }
        plan.push("At U-Boot or barebox:".into());
        plan.extend(commands::listed(&commands::for_bootloader()));
        plan.push("At any other prompt it runs nothing more.".into());
        plan
    }

    pub(super) async fn run(mut self, redactor: &Redactor, stop: &CancellationToken) -> Vec<LinkReport> {
        let mut reports = Vec::new();
        for link in self.links.clone() {
            let mut report = match self.board.serial.as_ref().filter(|_| link == LinkKind::Serial) {
                Some(serial) => adapter::describe(&serial.settings, redactor).await,
                None => LinkReport { link: link.to_string(), ..LinkReport::default() },
            };
            let ConsoleSettings { encoding, echo, .. } = self.console(link);
            let console = [Some(encoding.name().to_owned()), (!echo).then(|| "no echo".into())];
            report.settings =
                Some(Vec::from_iter(report.settings.into_iter().chain(console.into_iter().flatten())).join(", "));
            stop.run_until_cancelled(self.check_link(link, redactor, &mut report.checks)).await;
            reports.push(report);
            if stop.is_cancelled() {
                if let Some(job) = self.cx.selected().and_then(|entry| entry.running_job()) {
                    wait_at_most(STOP_LIMIT, job.ended()).await;
                }
                break;
            }
        }
        reports
    }

    fn console(&self, link: LinkKind) -> ConsoleSettings {
        self.board.console(link).cloned().unwrap_or_default()
    }

    async fn check_link(&mut self, link: LinkKind, redactor: &Redactor, checks: &mut Vec<Check>) {
        if self.is_at_bootloader {
            return checks.push(Check::skipped("open", "the board is at its bootloader, and is left there"));
        }
        let entry = match sessions::find(&mut self.cx, Some(&format!("{}/{link}", self.board.name)), Need::Link).await {
            Ok(entry) => entry,
            Err(error) => return checks.push(Check::fail("open", explain(&error.into(), redactor))),
        };
        let session = entry.session();
        let is_shared = session.host_process().is_some();
        checks.push(Check::pass(
            "open",
            if is_shared { "through another boardhand, with its settings" } else { "the link is open" },
        ));
        // What a board sends as it powers up is no fault of the line, unless no prompt follows.
        let (mut errors_before, was_damaging) = (LineErrors::default(), session.is_damaging());
        match self.reach_prompt(&entry).await {
            Ok(dialect) => {
                errors_before = session.snapshot().link.uart().and_then(Uart::errors).unwrap_or_default();
                self.is_at_bootloader = dialect.prompt() == Prompt::Bootloader;
                self.check_commands(&entry, link, dialect, redactor, checks).await;
            }
            Err(reply) => {
                checks.push(Check::fail("prompt", explain(&reply, redactor)));
                checks.push(Check::skipped("commands", "no prompt was reached"));
                self.is_at_bootloader = entry.state() == State::Bootloader;
            }
        }
        if link == LinkKind::Serial {
            // Lines are typed again until they arrive whole, so the commands pass on a bad line too.
            match (was_damaging, session.is_damaging()) {
                (false, true) => checks.push(Check::fail("damage", "the line has lost or changed bytes")),
                (true, _) => checks.push(Check::skipped("damage", "this line had shown damage within the last hour")),
                (false, false) => {}
            }
            checks.push(Check::line_errors(session.snapshot().link.uart(), errors_before));
        }
    }

    async fn reach_prompt(&self, entry: &Arc<Entry>) -> Result<&'static dyn Dialect, Box<Reply<JobReport>>> {
        let failed = |error: Error| Box::new(error.into());
        let (_, reply) = jobs::approach(&self.cx, entry, PROMPT_LIMIT, LOGIN_LIMIT).await.map_err(failed)?;
        if reply.status != Some(Status::Done) {
            return Err(reply.into());
        }
        entry.console.dialect().ok_or_else(|| failed(Error::new(Code::BoardChanged, "the prompt came and went again")))
    }

    async fn check_commands(
        &self,
        entry: &Entry,
        link: LinkKind,
        dialect: &dyn Dialect,
        redactor: &Redactor,
        checks: &mut Vec<Check>,
    ) {
        let trials = match entry.console.commands() {
            Some(CommandSet::Posix) => commands::for_shell(self.console(link).encoding),
            Some(CommandSet::Uboot | CommandSet::Barebox) => commands::for_bootloader(),
            Some(CommandSet::MicroPython) | None => Vec::new(),
        };
        let found = dialect.title();
        checks.push(Check::pass("prompt", found));
        if trials.is_empty() {
            checks.push(Check::skipped("commands", format!("selftest knows no harmless command for {found}")));
        }
        let runner = Runner { lab: self.cx.lab, caller: self.cx.caller, session: entry.session().name(), redactor };
        let mut trials = trials.iter();
        for trial in trials.by_ref() {
            match runner.check(trial).await {
                Ok(check) => checks.push(check),
                Err(check) => {
                    checks.push(check);
                    break;
                }
            }
        }
        checks.extend(trials.map(|trial| Check::skipped(trial.name, "an earlier command did not end well")));
    }
}
