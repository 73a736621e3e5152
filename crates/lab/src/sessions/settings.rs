//! A session's settings: its board's current config, with what the request that opened it has overridden.

use std::{path::Path, sync::Arc};

use boardhand_api::Error;
use boardhand_config::{self as config, Board, Config, ConsoleSettings, LineEnding, Psh, PshProfile, Target};
use boardhand_dialect::{Credentials, Dialect, Lock, Probe, Settings, Step, dialect_of};
use boardhand_link::{Elevation, Endpoint, Size};
use boardhand_profile::Profiles;
use boardhand_session::Options;
use boardhand_triage::{Prompt, Prompts, Rules};
use regex::Regex;

use crate::{
    limits,
    power::Files,
    registry::{KernelLines, LineEndingName, Open, Origin},
};

pub(crate) struct ResolvedSettings<'a> {
    origin: &'a Origin,
    request: &'a Open,
    config: &'a Config,
    pub(crate) board: Option<&'a Board>,
    pub(crate) console: ConsoleSettings,
}

impl<'a> ResolvedSettings<'a> {
    pub(crate) fn new(origin: &'a Origin, config: &'a Config) -> Result<Self, Error> {
        let board = origin.board().and_then(|name| config.board(name));
        let configured = match (&origin.target, board) {
            (Target::Board { link, .. }, Some(board)) => board.console(*link).cloned(),
            _ => None,
        };
        let unconfigured =
            || ConsoleSettings { key_provider: config.key_provider.clone(), ..ConsoleSettings::default() };
        let mut console = configured.unwrap_or_else(unconfigured);
        let request = origin.first_request.get().unwrap_or(&origin.request);
        if let Some(label) = &request.encoding {
            console.encoding = config::encoding(label).map_err(|why| Error::invalid(format!("`encoding`: {why}")))?;
        }
        if let Some(prompt) = &request.prompt {
            console.prompt = Some(limits::pattern("prompt", prompt)?);
        }
        if let Some(name) = &request.profile {
            let profile = config::profile_named(&config.profiles, name);
            console.profile = Some(profile.map_err(|why| Error::invalid(format!("`profile` {why}")))?);
        }
        console.lift_kernel_lines =
            request.kernel_lines.map_or(console.lift_kernel_lines, |it| it == KernelLines::Separate);
        Ok(Self { origin, request, config, board, console })
    }

    pub(crate) fn options(&self, size: Size, endpoint: &dyn Endpoint, state_dir: &Path) -> Options {
        Options {
            share_folder: state_dir.join("ports"),
            loan: self.origin.board().filter(|_| endpoint.was_running()).map(|board| Files::of(state_dir, board).loan),
            log_bytes: self.config.log_bytes,
            encoding: self.console.encoding,
            size,
            lifts_kernel_lines: endpoint.carries_kernel_lines() && self.console.lift_kernel_lines,
            prompts: self.prompts(),
            alerts: self.alerts(),
        }
    }

    pub(crate) fn alerts(&self) -> Rules {
        self.board.map_or(&self.config.alerts, |board| &board.alerts).clone()
    }

    pub(crate) fn prompts(&self) -> Prompts {
        let (psh, uboot, locks) = (self.psh(), &self.console.uboot, self.locks());
        let own = self.dialect().map_or(Prompt::Application, |dialect| dialect.prompt());
        let patterns = [
            (uboot.prompt.as_ref(), Prompt::Bootloader),
            (key_prompt(psh), Prompt::Password),
            (psh.locked.as_ref(), Prompt::Locked),
            (self.board.and_then(|board| board.vendor_cli.as_ref()).map(|cli| &cli.prompt), Prompt::VendorCli),
            (self.console.prompt.as_ref(), own),
            (self.board.and_then(|board| board.shell_prompt.as_ref()), Prompt::Shell),
        ];
        let countdowns = uboot.autoboot_prompts.iter().map(|regex| (Some(regex), Prompt::Countdown));
        Prompts {
            custom: countdowns.chain(patterns).filter_map(|(regex, prompt)| Some((regex?.clone(), prompt))).collect(),
            locked: locks.iter().map(|lock| lock.locked.clone()).collect(),
            unlocked: locks.into_iter().map(|lock| lock.ready).collect(),
            profiles: self.profiles(),
        }
    }

    /// A profile says what to type, and a project's config needs no trust to have one. So the user's are
    /// looked for only where that config could have text typed anyway.
    fn profiles(&self) -> Profiles {
        let is_in_reach = self.board.is_some() || self.origin.serial.is_some();
        let all = if is_in_reach { self.config.profiles.clone() } else { Profiles::default() };
        all.choosing(self.console.profile.clone().map(|profile| match &self.console.prompt {
            Some(prompt) => Arc::new(profile.with_prompt(prompt.as_str())),
            None => profile,
        }))
    }

    pub(crate) fn for_dialect(&self) -> Settings {
        let console = &self.console;
        let password = || match &console.login_password {
            Some(password) => password.reveal().map_err(|error| format!("{error}. {}", error.hint())),
            None => Err("none is configured".to_owned()),
        };
        Settings {
            dialect: self.dialect(),
            expects_shell: !self.origin.is_other_program(),
            has_own_prompt: console.prompt.is_some(),
            enter: self.enter(),
            has_echo: console.echo,
            separates_log_lines: console.lift_kernel_lines,
            probe: match &console.probe {
                config::Probe::BuiltIn => Probe::BuiltIn,
                config::Probe::Forbidden => Probe::Forbidden,
                config::Probe::Text(text) => Probe::Text(boardhand_console::spelt_keys(text)),
            },
            credentials: console.login_username.clone().map(|user| Credentials { user, password: password() }),
            elevation: self.elevation(),
            locks: self.locks(),
            stop_key: console.uboot.stop_key.as_deref().map(boardhand_console::spelt_keys),
            boot_command: console.uboot.boot_command.clone(),
            verify_env_keys: console.uboot.verify_env_keys.clone(),
            reboot_command: self.board.and_then(|board| board.reboot_command.clone()),
            shell_command: self.board.and_then(|board| Some(board.vendor_cli.as_ref()?.shell_command.clone())),
        }
    }

    /// Reading it also brings the session's channels up to date.
    pub(crate) fn elevation(&self) -> Option<Arc<Elevation>> {
        let Target::Board { link, .. } = self.origin.target else { return None };
        self.origin.elevation.update(self.board.and_then(|board| board.elevation(link)))
    }

    /// CR is what the Enter key sends. Some devices act on nothing else, and U-Boot takes CRLF for two.
    pub(crate) fn enter(&self) -> &'static str {
        match (self.request.line_ending, self.console.line_ending) {
            (Some(LineEndingName::Lf), _) | (None, Some(LineEnding::Lf)) => "\n",
            (Some(LineEndingName::Crlf), _) | (None, Some(LineEnding::CrLf)) => "\r\n",
            // Only a terminal makes a newline of it.
            (None, None) if !self.origin.has_terminal => "\n",
            _ => "\r",
        }
    }

    fn dialect(&self) -> Option<&'static dyn Dialect> {
        self.request.dialect.unwrap_or(self.console.dialect).dialect().or(self
            .console
            .profile
            .as_deref()
            .map(dialect_of))
    }

    fn psh(&self) -> &Psh {
        self.board.map_or(&self.config.psh, |board| &board.psh)
    }

    /// The locks to expect: built-in profiles, in which each setting replaces its counterpart.
    fn locks(&self) -> Vec<Lock> {
        let (psh, [plain, generic]) = (self.psh(), Lock::built_in());
        let profiles = match psh.profile {
            PshProfile::Detect => vec![plain, generic],
            PshProfile::Psh => vec![plain],
            PshProfile::Generic | PshProfile::Custom => vec![generic],
        };
        let steps: Vec<Step> = psh
            .steps
            .iter()
            .map_while(|step| Some(Step { send: step.send.clone()?, expect: step.expect.clone() }))
            .collect();
        let after_key = psh.steps.iter().find(|step| step.send.is_none()).map(|step| &step.expect);
        let customise = |lock: &Lock| {
            let unlocking = key_prompt(psh).unwrap_or(&lock.unlocking);
            let own_steps =
                || lock.steps.iter().map(|step| Step { expect: unlocking.clone(), ..step.clone() }).collect();
            Lock {
                name: if psh.profile == PshProfile::Custom { "custom" } else { lock.name },
                locked: psh.locked.clone().map_or_else(|| lock.locked.clone(), Into::into),
                unlocking: unlocking.clone(),
                ready: psh.ready.as_ref().or(after_key).cloned().map_or_else(|| lock.ready.clone(), Into::into),
                error: psh.error.as_ref().unwrap_or(&lock.error).clone(),
                challenge: psh.challenge.as_ref().unwrap_or(&lock.challenge).clone(),
                steps: if steps.is_empty() { own_steps() } else { steps.clone() },
            }
        };
        profiles.into_iter().map(customise).collect()
    }
}

/// A custom lock's prompt for its key: as set, or what the last step before the key expects.
fn key_prompt(psh: &Psh) -> Option<&Regex> {
    psh.unlocking.as_ref().or(psh.steps.iter().take_while(|step| step.send.is_some()).last().map(|step| &step.expect))
}
