//! A file to or from a POSIX system: look at its place, carry it under a temporary name, compare
//! hashes, and only then rename. The methods differ in the second step alone.

mod channel;
mod console;
mod script;
mod survey;

use boardhand_link::Channels;
use boardhand_session::{Cause, Direction, Failure, Method};

use self::{
    script::{IN_PLACE, MISMATCH, NO_FOLDER, NO_MODE, NO_RIGHT, Place},
    survey::{Kind, Survey},
};
use super::{Order, Ran, local};
use crate::{Dialect, talk::Conversation};

/// How often an answer is asked for that arrives damaged.
const SURVEYS: usize = 4;
/// As many symbolic links in a row as Linux follows.
const MAX_LINKS: usize = 40;
/// A link to one of these stands for one command. To write through it would replace them all.
const MULTI_CALL_PROGRAMS: [&str; 4] = ["busybox", "toybox", "toolbox", "coreutils"];

pub(super) struct Copy<'a> {
    talk: &'a mut Conversation,
    /// With none, all goes over the console.
    channels: Option<&'a dyn Channels>,
    order: &'a mut Order,
    place: Place,
}

impl<'a> Copy<'a> {
    pub(super) fn new(talk: &'a mut Conversation, channels: Option<&'a dyn Channels>, order: &'a mut Order) -> Self {
        let place = Place::new(&order.remote, order.zmodem_command.as_deref());
        Self { talk, channels, order, place }
    }

    pub(super) async fn run(mut self) -> Result<(), Failure> {
        let methods = match self.channels {
            Some(channels) => self.order.choose(&channel::methods(channels), "beside this session")?,
            None => self.order.choose(&[Method::Zmodem, Method::Console], "at a shell on this console")?,
        };
        match self.order.direction {
            Direction::Push => self.push(&methods).await,
            Direction::Pull => self.pull(&methods).await,
        }
    }

    async fn push(&mut self, methods: &[Method]) -> Result<(), Failure> {
        if self.place.names_folder() {
            self.place.go_inside(&self.order.name);
        }
        let mut survey = self.survey().await?;
        if survey.kind == Kind::Folder {
            self.place.go_inside(&self.order.name);
            survey = self.survey().await?;
        }
        let survey = self.follow_links(survey).await?;
        if matches!(survey.kind, Kind::Folder | Kind::Special) {
            return Err(self.not_regular());
        }
        let (hash, length) = (survey.hash()?, local::length(&self.order.local)?);
        let (mode, owner) = match survey.kind {
            // A link that is replaced must not hand on the set-ID bits of the program behind it.
            Kind::File if survey.is_link => (survey.mode & 0o777, None),
            Kind::File => (survey.mode, survey.owner),
            _ => (local::mode(&self.order.local)?, None),
        };
        self.talk.tally(|tally| tally.total_bytes = Some(length));
        let sum = local::sum(&self.order.local, hash).await?;
        let is_packed = self.carry(methods, &survey).await?;

        let ran = self.script(&self.place.install(is_packed, hash, &sum, mode, owner)).await?;
        match ran.exit_code {
            Some(0) => self.talk.agree(length, Some(hash.label(&sum))),
            Some(MISMATCH) => return Err(mismatch(&ran)),
            _ => return Err(ran.explain(Cause::TransferFailed, "the file arrived, and could not be put in its place")),
        }
        if ran.mentions(NO_MODE) {
            self.talk
                .tally(|tally| tally.notes.push(format!("The board's file system did not take the mode {mode:o}.")));
        }
        if ran.mentions(IN_PLACE) {
            let note = "The file was written in place, since only so could it keep its owner.";
            self.talk.tally(|tally| tally.notes.push(note.into()));
        }
        Ok(())
    }

    /// Goes on to the file that a symbolic link leads to, and surveys that.
    async fn follow_links(&mut self, mut survey: Survey) -> Result<Survey, Failure> {
        for _ in 0..MAX_LINKS {
            if !(survey.is_link && survey.kind == Kind::File) {
                return Ok(survey);
            }
            let target = self.ask(&self.place.link_target(), |target| Some(target.to_owned())).await?;
            let name = target.rsplit('/').next().unwrap_or_default();
            if MULTI_CALL_PROGRAMS.iter().any(|program| name.split('.').next() == Some(program)) {
                let note = format!("{} was a link to {target}. It is replaced, and that is left alone.", self.place);
                self.talk.tally(|tally| tally.notes.push(note));
                return Ok(survey);
            }
            self.place.follow(&survey.folder, &target);
            survey = self.survey().await?;
        }
        Err(Failure::new(Cause::TransferFailed, format!("too many symbolic links lead to {}", self.place)))
    }

    async fn pull(&mut self, methods: &[Method]) -> Result<(), Failure> {
        let survey = self.survey().await?;
        match survey.kind {
            Kind::Absent => return Err(Failure::new(Cause::NotFound, format!("the board has no file {}", self.place))),
            Kind::Folder | Kind::Special => return Err(self.not_regular()),
            Kind::File => self.talk.tally(|tally| tally.total_bytes = Some(survey.length)),
        }
        let hash = survey.hash()?;
        self.carry(methods, &survey).await?;

        let (length, sum) = (local::length(&self.order.local)?, local::sum(&self.order.local, hash).await?);
        // A log may have grown meanwhile, and is good as far as it went.
        let start = (length >= survey.length.max(1)).then_some(length);
        let ran = self.script(&self.place.compare(hash, &sum, start)).await?;
        if ran.exit_code != Some(0) {
            return Err(mismatch(&ran));
        }
        self.talk.check_interrupted()?;
        // A board must not hand out the set-ID and sticky bits here.
        self.order.complete(survey.mode & 0o777).await?;
        self.talk.agree(length, Some(hash.label(&sum)));
        Ok(())
    }

    /// By the first of `methods` that will do. `true` if the board now has it gzipped.
    async fn carry(&mut self, methods: &[Method], survey: &Survey) -> Result<bool, Failure> {
        let mut result = Ok(false);
        for &method in methods {
            self.talk.begin(method)?;
            result = match (self.channels, self.order.direction) {
                (Some(channels), _) => self.carry_beside(channels, method, survey).await.map(|()| false),
                (None, Direction::Push) => self.push_over_console(method, survey).await,
                (None, Direction::Pull) => self.pull_over_console(method, survey).await.map(|()| false),
            };
            if !result
                .as_ref()
                .is_err_and(|failure| methods.last() != Some(&method) && self.talk.gives_way(method, failure))
            {
                break;
            }
        }
        result
    }

    async fn survey(&mut self) -> Result<Survey, Failure> {
        self.talk.tally(|tally| tally.remote = self.place.to_string());
        self.ask(&self.place.survey(self.order.direction), Survey::parse).await
    }

    /// Runs a `script` that prints its answer twice, until that can be read.
    async fn ask<T>(&mut self, script: &str, parse: fn(&str) -> Option<T>) -> Result<T, Failure> {
        let mut tries = 0;
        loop {
            let ran = self.script(script).await?;
            tries += 1;
            let (cause, what) = match (ran.exit_code, survey::answer(&ran.lines).and_then(parse)) {
                (Some(0), Some(answer)) => return Ok(answer),
                (Some(NO_FOLDER), _) => (Cause::NotFound, format!("cannot enter the folder of {}", self.place)),
                (Some(NO_RIGHT), _) => {
                    let verb = if self.order.direction == Direction::Push { "write beside" } else { "read" };
                    (Cause::PermissionDenied, format!("cannot {verb} {}", self.place))
                }
                _ if self.channels.is_some() => {
                    (Cause::Unsupported, "no POSIX shell answers beside this session".into())
                }
                _ if tries < SURVEYS => continue,
                _ => (Cause::TransferFailed, format!("cannot find out what {} is", self.place)),
            };
            return Err(ran.explain(cause, &what));
        }
    }

    async fn script(&mut self, script: &str) -> Result<Ran, Failure> {
        match self.channels {
            Some(channels) => self.script_beside(channels, script).await,
            None => self.talk.run_own(Dialect::Posix, script).await,
        }
    }

    fn not_regular(&self) -> Failure {
        let message = format!("{} is a folder or a device; copy a tar file, or use dd on the board", self.place);
        Failure::new(Cause::InvalidCommand, message)
    }
}

fn mismatch(ran: &Ran) -> Failure {
    ran.explain(Cause::TransferFailed, "the copy's hash is not the file's, which may have changed meanwhile")
}
