//! What a port was left doing, kept on disk for the next process that opens it.
//!
//! A silent console cannot always show whether a shell or some other program reads it.

use std::{
    cell::RefCell,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use boardhand_link::OrLog;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tracing::debug;

use crate::{Session, lock, record};

/// How long other processes distrust a line that has shown damage. The cable may have been mended.
const DAMAGE_LASTS: SignedDuration = SignedDuration::from_hours(1);
/// How long they trust a test of the line.
const SAMPLE_LASTS: SignedDuration = SignedDuration::from_mins(10);
/// How long their commands are taken to rely on an earlier one's `cd`.
const SETUP_LASTS: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PortMemory {
    pub activity: Activity,
    /// The last prompt whose owner was proven.
    pub prompt: Option<String>,
    pub owner: Owner,
    /// The name of that prompt's profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    damaged_at: Option<Timestamp>,
    /// The rate at which the driver last reported errors. At another the line may be sound.
    errors_at: Option<(u32, Timestamp)>,
    sampled_at: Option<Timestamp>,
    /// The shell whose folder or variables a command has set, and when.
    setup: Option<(String, Timestamp)>,
}

impl PortMemory {
    pub fn set_up_shell(self) -> Option<String> {
        self.setup.filter(|(_, at)| is_within(Some(*at), SETUP_LASTS)).map(|(shell, _)| shell)
    }

    pub fn note_setup(&mut self, shell: &str) {
        self.setup = Some((shell.to_owned(), Timestamp::now()));
    }

    pub fn forget_setup(&mut self) {
        self.setup = None;
    }
}

fn is_within(at: Option<Timestamp>, time: SignedDuration) -> bool {
    at.is_some_and(|at| Timestamp::now().duration_since(at) < time)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    #[default]
    Unknown,
    AtPrompt,
    /// The start of a command that was not seen to end.
    Running(String),
}

/// Whose prompt it was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    #[default]
    Unknown,
    /// Without an editor it reads from the tty as any program does, as dash does.
    Shell { id: String, has_editor: bool },
    /// A bootloader, a REPL or a microcontroller's shell.
    Other,
}

#[derive(Default)]
pub(crate) struct PortFile {
    /// `None` for a link that starts its own program.
    path: Option<PathBuf>,
    /// Stands in for the file during a replay.
    replayed: Option<RefCell<PortMemory>>,
    /// Whether the console may have come back to its prompt with no conversation there to see it.
    pub(crate) awaits_prompt: bool,
    is_damaging: bool,
    /// The rates at which the driver has reported errors.
    bad_rates: Vec<u32>,
    is_sampled: bool,
}

impl PortFile {
    /// An adapter that is plugged in again may get another name, and takes its memory along.
    pub(crate) fn move_to(&mut self, path: Option<PathBuf>) {
        let earlier = (self.path.is_some() && path != self.path).then(|| self.read());
        if let Some(path) = path {
            self.path = Some(path);
            earlier.into_iter().for_each(|earlier| self.update(|memory| *memory = earlier));
        }
        let PortMemory { damaged_at, errors_at, activity, prompt, .. } = self.read();
        self.is_damaging |= is_within(damaged_at, DAMAGE_LASTS);
        let recent =
            errors_at.filter(|(baud, at)| is_within(Some(*at), DAMAGE_LASTS) && !self.bad_rates.contains(baud));
        self.bad_rates.extend(recent.map(|(baud, _)| baud));
        self.awaits_prompt = true;
        if let Some(path) = &self.path {
            let (file, is_damaging) = (path.display(), self.is_damaging);
            match activity {
                Activity::Unknown => debug!(%file, is_damaging, "it is not known how the port was left"),
                Activity::AtPrompt => debug!(%file, is_damaging, prompt, "the port was left at a prompt"),
                Activity::Running(command) => debug!(%file, is_damaging, "the port was left running {command:?}"),
            }
        }
    }

    /// `None` for a link that has no memory.
    pub(crate) fn contents(&self) -> Option<PortMemory> {
        self.path.as_ref().map(|_| self.read())
    }

    /// Starts from `memory` as it was `age` ago, and keeps it off the disk.
    pub(crate) fn restore(&mut self, mut memory: PortMemory, age: SignedDuration) {
        let PortMemory { damaged_at, errors_at, sampled_at, setup, .. } = &mut memory;
        let times = [
            damaged_at.as_mut(),
            sampled_at.as_mut(),
            errors_at.as_mut().map(|it| &mut it.1),
            setup.as_mut().map(|it| &mut it.1),
        ];
        times.into_iter().flatten().for_each(|at| *at = at.checked_add(age).unwrap_or(*at));
        self.replayed = Some(memory.into());
        self.move_to(None);
    }

    pub(crate) fn note_errors(&mut self, baud: u32) {
        if !self.bad_rates.contains(&baud) {
            self.bad_rates.push(baud);
            self.update(|memory| memory.errors_at = Some((baud, Timestamp::now())));
        }
    }

    /// A file that is missing or spoilt says nothing, which is always safe.
    fn read(&self) -> PortMemory {
        if let Some(memory) = &self.replayed {
            return memory.borrow().clone();
        }
        let bytes = self.path.as_ref().and_then(|path| fs::read(path).ok());
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    fn update(&self, change: impl FnOnce(&mut PortMemory)) {
        if let Some(memory) = &self.replayed {
            return change(&mut memory.borrow_mut());
        }
        let Some(path) = &self.path else { return };
        let before = self.read();
        let mut memory = before.clone();
        change(&mut memory);
        if memory.activity != before.activity {
            debug!("the port's memory changes from {:?} to {:?}", before.activity, memory.activity);
        }
        if memory != before && write(path, &memory).or_log("write the port's memory").is_none() {
            // What it says is no longer true.
            fs::remove_file(path).or_log("remove the port's outdated memory");
        }
    }

    /// Raw input may start anything. A half-typed line leaves the state known only at a shell, whose tty can always
    /// erase it.
    pub(crate) fn take_input(&mut self, enters: bool) {
        self.awaits_prompt = true;
        self.update(|memory| {
            if memory.activity == Activity::AtPrompt && (enters || memory.owner == Owner::Other) {
                memory.activity = Activity::Unknown;
            }
        });
    }

    /// `is_ordered` is true if a caller asked for the reset, and so relies on no earlier `cd` or variable.
    pub(crate) fn take_reset(&self, is_ordered: bool) {
        self.update(|memory| {
            memory.activity = Activity::Unknown;
            memory.setup.take_if(|_| is_ordered);
        });
    }

    pub(crate) fn rest_at(&mut self, prompt: &str) {
        if self.awaits_prompt && self.read().prompt.as_deref() == Some(prompt) {
            self.awaits_prompt = false;
            self.update(|memory| memory.activity = Activity::AtPrompt);
        }
    }
}

/// In place and padded, since truncating a file makes some file systems wait for the disk.
fn write(path: &Path, memory: &PortMemory) -> std::io::Result<()> {
    let mut file = File::options().write(true).open(path).or_else(|_| record::create(path))?;
    let mut bytes = serde_json::to_vec(memory)?;
    bytes.resize(bytes.len().max(file.metadata()?.len() as usize), b' ');
    file.write_all(&bytes)
}

impl Session {
    pub fn port_memory(&self) -> PortMemory {
        lock(&self.capture).port_file.read()
    }

    pub fn remember(&self, change: impl FnOnce(&mut PortMemory)) {
        lock(&self.capture).port_file.update(change);
    }

    /// Whether bytes have been seen to change or vanish on this line, by us or by its driver.
    pub fn is_damaging(&self) -> bool {
        let capture = lock(&self.capture);
        let file = &capture.port_file;
        file.is_damaging || capture.link.uart().is_some_and(|uart| file.bad_rates.contains(&uart.baud()))
    }

    /// Whether the line is due for a test. If so it is noted as tested, so the caller must make the test.
    pub fn take_turn_to_sample(&self) -> bool {
        let is_damaging = self.is_damaging();
        let file = &mut lock(&self.capture).port_file;
        let is_due = !std::mem::replace(&mut file.is_sampled, true)
            && !is_damaging
            && !is_within(file.read().sampled_at, SAMPLE_LASTS);
        if is_due {
            file.update(|memory| memory.sampled_at = Some(Timestamp::now()));
        }
        is_due
    }

    pub fn note_damage(&self) {
        if self.endpoint().may_lose_bytes() {
            let file = &mut lock(&self.capture).port_file;
            debug!(session = self.name(), "the line has damaged bytes, and is distrusted from now on");
            file.is_damaging = true;
            file.update(|memory| memory.damaged_at = Some(Timestamp::now()));
        }
    }
}
