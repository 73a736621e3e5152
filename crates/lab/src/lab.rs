//! What all calls share: the config, the sessions, the power jobs, the tests, the debuggers and the secrets.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use boardhand_api::{Code, Error, Masked};
use boardhand_config::{Config, ConfigSource, Environment};
use boardhand_console::Secrets;
use boardhand_link::Holds;
use boardhand_session::{Alert, EventKind, Feed, Session, lock, record::Recorder};

use crate::{
    caller::Caller,
    debuggers::Debuggers,
    extensions::Extensions,
    power::PowerJobs,
    programs::Programs,
    registry::{Names, Registry},
    test_jobs::{TestJob, TestJobs},
};

/// A variable whose name starts so holds a secret that a test may use.
pub const SECRET_VARIABLES: &str = "BOARDHAND_SECRET_";

/// Starts to copy a new session of a board, or of none, into a text file, if the config asks for that.
pub type StartTranscript = fn(&Config, &Arc<Session>, Option<&str>, Arc<Mutex<Secrets>>) -> Option<(PathBuf, Recorder)>;

pub struct Lab {
    pub(crate) source: ConfigSource,
    pub environment: Environment,
    pub(crate) feed: Arc<Feed>,
    pub(crate) registry: Registry,
    pub(crate) names: Names,
    pub(crate) buses: boardhand_bus::Host,
    pub(crate) power_jobs: Arc<PowerJobs>,
    pub(crate) tests: TestJobs,
    pub(crate) debuggers: Debuggers,
    pub(crate) programs: Programs,
    pub(crate) holds: Arc<Holds>,
    /// The last config that could be read. Sessions that are named go on with it while the file is broken.
    last_config: Mutex<Option<Arc<Config>>>,
    pub secrets: Arc<Mutex<Secrets>>,
    pub(crate) start_transcript: StartTranscript,
    pub extensions: Extensions,
}

impl Lab {
    /// `config` names the file; without it the usual places are searched.
    pub fn new(config: Option<PathBuf>, environment: Environment) -> Self {
        let source = ConfigSource::find(config, &environment);
        let (feed, registry, buses, debuggers, programs, extensions) = Default::default();
        let mut secrets = Secrets::default();
        let is_secret = |name: &str| name.to_ascii_uppercase().starts_with(SECRET_VARIABLES);
        environment.variables.iter().filter(|(name, _)| is_secret(name)).for_each(|(_, secret)| secrets.add(secret));
        Self {
            names: Names::new(&environment.state_dir),
            power_jobs: PowerJobs::new(environment.state_dir.clone(), Arc::clone(&feed)),
            holds: Holds::new(environment.state_dir.join("places")),
            last_config: Mutex::new(source.current().ok()),
            start_transcript: |_, _, _, _| None,
            tests: TestJobs::new(Arc::clone(&feed)),
            source,
            environment,
            feed,
            registry,
            buses,
            debuggers,
            programs,
            secrets: Arc::new(Mutex::new(secrets)),
            extensions,
        }
    }

    pub fn with_transcripts(self, start_transcript: StartTranscript) -> Self {
        Self { start_transcript, ..self }
    }

    /// The config in force, or the last that could be read.
    pub fn config(&self) -> Arc<Config> {
        self.source.current().ok().or_else(|| lock(&self.last_config).clone()).unwrap_or_default()
    }

    /// The config for a call that starts now, and why it is an older one. A new warning becomes an event.
    pub fn refresh_config(&self) -> (Arc<Config>, Option<Error>) {
        let current = self.source.current();
        let mut last = lock(&self.last_config);
        if let Ok(config) = &current
            && let Some(earlier) = last.replace(config.clone())
        {
            let is_new = |warning: &&String| !earlier.warnings.contains(warning);
            config.warnings.iter().filter(is_new).for_each(|warning| self.feed.post(EventKind::Config, None, warning));
        }
        let config = last.clone().unwrap_or_default();
        drop(last);
        self.add_secrets_of(&config);
        (config, current.err().map(Error::from))
    }

    /// The config's warnings, or why it cannot be read.
    pub fn config_warnings(&self) -> Result<Vec<String>, Error> {
        Ok(self.source.current()?.warnings.clone())
    }

    /// The tools that `tools.NAME.enabled` switches off. A broken config switches none back on.
    pub fn tools_switched_off(&self) -> Vec<String> {
        self.config().tools.iter().filter(|(_, is_on)| !**is_on).map(|(name, _)| name.clone()).collect()
    }

    pub(crate) fn add_secret(&self, secret: &str) {
        lock(&self.secrets).add(secret);
    }

    pub(crate) fn add_secrets_of(&self, config: &Config) {
        config.secrets().iter().for_each(|secret| self.add_secret(secret));
    }

    pub fn secrets(&self) -> Secrets {
        lock(&self.secrets).clone()
    }

    pub fn masked(&self, text: &str) -> String {
        // A call is logged before it is carried out, so no call may have seen this config yet.
        self.add_secrets_of(&self.config());
        let mut text = text.to_owned();
        self.secrets().mask(&mut text);
        text
    }

    /// At most so many of the alerts that are kept, the gravest and latest, in order of time; and how
    /// many more there are. None is marked as read, so repeats go on folding for the agent.
    pub fn latest_alerts(&self, most: usize) -> (Vec<Masked<Alert>>, usize) {
        let (alerts, left) = self.feed.peek(most);
        (Masked::each(alerts, &self.secrets()), left)
    }

    /// Drops what is kept for the callers whose names start with `prefix`, who will not come back.
    pub fn forget_callers(&self, prefix: &str) {
        self.registry.entries().iter().for_each(|entry| entry.forget_readers(prefix));
        self.feed.forget_callers(prefix);
        self.debuggers.forget_callers(prefix);
    }

    /// A regular file that the caller's policy lets it read.
    pub fn open_to_read(&self, caller: &Caller, path: &Path) -> Result<io::Result<File>, Error> {
        let (config, error) = self.refresh_config();
        let opened = caller.authority(&config, error.is_none()).files(&caller.cwd, &config).open_to_send(path);
        Ok(opened.map_err(|refusal| Error::new(Code::NotAllowed, refusal.message))?.map(|(file, _)| file))
    }

    pub fn running_tests(&self) -> Vec<Arc<TestJob>> {
        self.tests.running()
    }

    /// The boards that have been switched off, and are yet to be switched on again.
    pub fn cycling_boards(&self) -> Vec<String> {
        self.power_jobs.cycling_boards()
    }

    /// Waits for the end of a board's cycle, and tells why it has failed.
    pub async fn await_cycle(&self, board: &str) -> Option<String> {
        Some(self.masked(&self.power_jobs.last(board)?.ended().await?.failure()?))
    }

    /// Waits until the places of closed sessions are released, and tells of those that could not be.
    /// They are released even if nobody waits.
    pub async fn await_releases(&self) -> Vec<String> {
        self.holds.await_releases().await
    }

    /// Frees every port and ends every child.
    pub async fn close_all(&self) {
        // First, since a program is let go through its board's link.
        tokio::join!(self.debuggers.end_all(), self.power_jobs.leave());
        tokio::join!(self.registry.close(self.registry.entries()), self.programs.end_all());
    }
}
