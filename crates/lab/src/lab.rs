//! The one door to every operation.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use boardhand_compat::config::{Compat, SetName};
use boardhand_config::{Config, ConfigSource, Environment};
use boardhand_console::Secrets;
use boardhand_link::{Holds, HostKeys};
use boardhand_session::{EventKind, Executed, Feed, QUEUE_LIMIT, lock};

use crate::{
    Caller, Code, Error, Reply, Request, entry::Entry, errand::Errands, names::Names, programs::Programs,
    registry::Registry, request::Open, watching::Unwatched,
};

/// How many alerts, and how many events, ride on a reply that is about something else.
const RIDING_NEWS: usize = 10;
const NEWS_AT_A_TIME: usize = 25;

pub struct Lab {
    pub(crate) source: ConfigSource,
    pub(crate) environment: Environment,
    pub(crate) compat: Arc<Compat>,
    pub(crate) feed: Arc<Feed>,
    pub(crate) registry: Registry,
    pub(crate) names: Names,
    pub(crate) unwatched: Unwatched,
    pub(crate) slots: crate::slots::Slots,
    pub(crate) buses: boardhand_bus::Host,
    pub(crate) errands: Arc<Errands>,
    pub(crate) programs: Programs,
    pub(crate) holds: Arc<Holds>,
    /// The last config that could be read. Sessions that are named go on with it while the file is broken.
    last_config: Mutex<Option<Arc<Config>>>,
    pub(crate) secrets: Arc<Mutex<Secrets>>,
    pub(crate) usb_watch: tokio::sync::OnceCell<Result<(), Error>>,
}

/// One request on its way through the lab.
pub(crate) struct Visit<'a> {
    pub(crate) lab: &'a Lab,
    pub(crate) caller: &'a Caller,
    pub(crate) config: Arc<Config>,
    /// Why the file cannot be read now.
    pub(crate) config_error: Option<Error>,
    /// The session that the request has turned out to be about.
    pub(crate) entry: Option<Arc<Entry>>,
    /// Notes for the reply, whatever becomes of the request.
    remarks: Vec<String>,
}

impl Lab {
    /// `config` names the file; without it the usual places are searched.
    pub fn new(config: Option<PathBuf>, environment: Environment) -> Self {
        Self::serving(config, environment, Vec::new(), None)
    }

    pub fn serving(
        config: Option<PathBuf>,
        mut environment: Environment,
        sets: Vec<SetName>,
        yaml: Option<&std::path::Path>,
    ) -> Self {
        let compat = Arc::new(Compat::new(&environment, sets, yaml));
        environment.extension = compat.clone();
        let source = ConfigSource::find(config, &environment);
        let last_config = Mutex::new(source.current().ok());
        let (feed, registry, secrets, usb_watch) = Default::default();
        let errands = Errands::new(environment.state_dir.clone(), Arc::clone(&feed));
        let holds = Holds::new(environment.state_dir.join("places"));
        Self {
            names: Names::new(&environment.state_dir),
            unwatched: Default::default(),
            source,
            environment,
            compat,
            feed,
            registry,
            errands,
            programs: Default::default(),
            last_config,
            secrets,
            usb_watch,
            buses: Default::default(),
            holds,
            slots: Default::default(),
        }
    }

    /// Dropping the future cancels the request, though not a command that has been entered.
    pub async fn call(&self, caller: &Caller, request: Request) -> Reply {
        let mut visit = self.visit(caller);
        let (is_run, takes_news) = (matches!(request, Request::Run(_)), matches!(request, Request::Events(_)));
        let result = match request {
            Request::List(list) => visit.list(list).await,
            Request::Bus(bus) => visit.bus(bus).await,
            Request::Open(open) => visit.open(open).await,
            Request::Run(run) => visit.run(run).await,
            Request::Send(send) => visit.send(send).await,
            Request::Wait(wait) => visit.wait(wait).await,
            Request::Read(read) => visit.read(read).await,
            Request::Control(control) => visit.control(control).await,
            Request::Close(close) => visit.close(close).await,
            Request::Terminal(request) => visit.terminal(request).await,
            Request::Exchange(exchange) => visit.exchange(exchange).await,
            Request::Enter(enter) => visit.enter(enter).await,
            Request::Adb(command) => visit.adb(command).await,
            Request::Locate(locate) => visit.locate(locate).await,
            Request::Transfer(transfer) => visit.transfer(transfer).await,
            Request::Boots(boots) => visit.boots(boots).await,
            Request::Power(power) => visit.power(power).await,
            Request::Flash(flash) => visit.flash(flash).await,
            Request::Events(events) => visit.events(events).await,
            Request::Slot(slot) => visit.slot(slot).await,
            Request::File(file) => visit.file(file),
            Request::Script(script) => visit.script(script).await,
        };
        let mut reply =
            result.unwrap_or_else(|error| Reply { executed: is_run.then_some(Executed::No), ..error.into() });
        visit.settle().await;
        visit.complete(&mut reply, if takes_news { NEWS_AT_A_TIME } else { RIDING_NEWS });
        reply
    }

    /// The sets of tools that are served.
    pub fn sets(&self) -> &[SetName] {
        &self.compat.sets
    }

    /// A variable that the server was started with.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.variables.get(name).map(String::as_str)
    }

    /// The tools that `tools.NAME.enabled` switches off. A broken config switches none back on.
    pub fn tools_switched_off(&self) -> Vec<String> {
        self.config().tools.iter().filter(|(_, is_on)| !**is_on).map(|(name, _)| name.clone()).collect()
    }

    /// The config in force, or the last that could be read.
    pub(crate) fn config(&self) -> Arc<Config> {
        self.source.current().ok().or_else(|| lock(&self.last_config).clone()).unwrap_or_default()
    }

    /// The config's warnings, or why it cannot be read.
    pub fn config_warnings(&self) -> Result<Vec<String>, Error> {
        Ok(self.source.current()?.warnings.clone())
    }

    /// Starts to capture the boards that ask for it. A failure becomes an event.
    pub async fn auto_open(self: Arc<Self>, caller: Caller) {
        let mut opening = tokio::task::JoinSet::new();
        for board in self.visit(&caller).config.boards.iter().filter(|board| board.auto_open == Some(true)) {
            let (lab, caller, name) = (self.clone(), caller.clone(), board.name.clone());
            opening.spawn(async move {
                let open = Open { target: Some(name.clone()), ..Open::default() };
                if let Err(error) = lab.visit(&caller).connect(&open, true).await {
                    lab.feed.post(EventKind::OpenFailed, None, format!("{name}: {}", error.message));
                }
            });
        }
        opening.join_all().await;
    }

    /// Trusts the config that was found, and returns its path. Only a person may.
    pub fn trust_config(&self) -> Result<PathBuf, Error> {
        Ok(self.source.trust()?)
    }

    /// Forgets a host's SSH key, so that its next one is trusted. Only a person may. `false` if none was stored.
    pub fn forget_host_key(&self, host: &str, port: u16) -> Result<bool, Error> {
        let path = self.environment.known_hosts();
        let unwritable = |error| Error::new(Code::Io, format!("cannot rewrite {}: {error}", path.display()));
        HostKeys::at(path.clone()).forget(host, port).map_err(unwritable)
    }

    /// Frees every port and ends every child.
    pub async fn close_all(&self) {
        self.errands.leave().await;
        tokio::join!(self.registry.close(self.registry.entries()), self.programs.end_all());
    }

    pub(crate) fn visit<'a>(&'a self, caller: &'a Caller) -> Visit<'a> {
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
        self.keep_secrets_of(&config);
        let config_error = current.err().map(Error::from);
        Visit { lab: self, caller, config, config_error, entry: None, remarks: Vec::new() }
    }

    pub(crate) fn keep_secret(&self, secret: &str) {
        lock(&self.secrets).add(secret);
    }

    pub(crate) fn keep_secrets_of(&self, config: &Config) {
        config.secrets().iter().for_each(|secret| self.keep_secret(secret));
    }

    pub(crate) fn secrets(&self) -> Secrets {
        lock(&self.secrets).clone()
    }

    pub fn masked(&self, text: &str) -> String {
        // A call is noted down before it is carried out, so no visit may have seen this config yet.
        self.keep_secrets_of(&self.config());
        let mut text = text.to_owned();
        self.secrets().mask(&mut text);
        text
    }
}

impl Visit<'_> {
    /// Fails while the file is broken, for what must not be done under the last config that could be read.
    pub(crate) fn check_config(&self) -> Result<(), Error> {
        self.config_error.clone().map_or(Ok(()), Err)
    }

    pub(crate) fn remark(&mut self, note: String) {
        if !self.remarks.contains(&note) {
            self.remarks.push(note);
        }
    }

    /// Lets a crash that is being printed end, and stores what the reply may tell of.
    async fn settle(&self) {
        let board = self.entry.as_ref().map(|entry| entry.session().board().name());
        self.lab.feed.settled(&self.caller.name, board).await;
        if let Some(entry) = &self.entry {
            entry.tapes.catch_up().await;
            self.history(entry).save();
        }
    }

    /// Adds what every reply carries: the session's state, and news that the caller has not had.
    fn complete(&self, reply: &mut Reply, most_news: usize) {
        if let Some(entry) = &self.entry {
            reply.session = Some(entry.session().name().to_owned());
            reply.state = Some(entry.tell_state(self.caller));
            reply.cursor.get_or_insert(entry.unread(self.caller));
        }
        reply.notes.extend_from_slice(&self.remarks);
        // One of these may say why a setting that would allow it does not count.
        if reply.error.as_ref().is_some_and(|error| error.code == Code::NotAllowed) {
            reply.notes.extend_from_slice(&self.config.warnings);
        }
        let board = self.entry.as_ref().map(|entry| entry.session().board().name());
        // The toolkit's tools promise all that is queued.
        let most_news = if self.caller.set == SetName::Toolkit { QUEUE_LIMIT } else { most_news };
        let most = |is_taken| if is_taken { most_news } else { 0 };
        let Caller { name, takes, .. } = self.caller;
        let news = self.lab.feed.take_some(name, board, most(takes.alerts), most(takes.events));
        (reply.alerts, reply.events) = (news.alerts, news.events);
        self.resolve_alerts(reply);
        if news.left > 0 {
            reply.notes.push(format!("{} more alerts and events are queued; board_events takes them.", news.left));
        }
        reply.mask(&self.lab.secrets());
    }
}
