//! One recording with its expected results, and making its calls again.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use boardhand_console::{Line, Page};
use boardhand_dialect::{Command, Console, Credentials, DialectName, Goal, JobContext, Key, Probe, Settings};
use boardhand_session::{
    Failure, Job, Outcome, Output, Session, log_form,
    record::{self, Mismatch, Replay, Splits},
};
use boardhand_triage::{Prompt, Prompts};
use regex::Regex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

/// How long a job may go on after the next call is due, before that call takes the console from it.
const LATENESS: Duration = Duration::from_secs(1);

pub struct Case {
    pub recording: PathBuf,
    pub expected: Expected,
}

/// The file beside a recording.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    /// What the recording was made with.
    #[serde(rename = "peer")]
    _peer: String,
    #[serde(default)]
    config: Config,
    /// The dialect that must be in use at the end.
    pub speaks: Option<String>,
    /// One for each `run` and `enter`.
    pub results: Vec<JobResult>,
}

/// The settings of the recorded console that were not the defaults, under their names in a config.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Config {
    dialect: DialectName,
    prompt: Option<String>,
    login_username: Option<String>,
    probe: Option<String>,
    echo: Option<bool>,
    /// The bytes that Enter sends.
    enter: Option<String>,
    /// The target was a program that is not known to be a shell.
    program: bool,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
    /// A [`Cause`](boardhand_session::Cause), or `Running`.
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
}

impl Case {
    pub fn all() -> Vec<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/replay/recordings");
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let mut recordings = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|it| it == "jsonl")));
        recordings.sort();
        let load = |recording: PathBuf| {
            let path = recording.with_extension("json");
            let expected = fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?));
            Self { recording, expected: expected.unwrap_or_else(|error| panic!("{}: {error}", path.display())) }
        };
        recordings.into_iter().map(load).collect()
    }

    pub fn name(&self) -> &str {
        self.recording.file_stem().unwrap().to_str().unwrap()
    }

    pub async fn replay(&self, splits: Splits) -> Result<Vec<JobResult>, Mismatch> {
        let config = &self.expected.config;
        let mut playback = Replay::load(&self.recording).unwrap().play(splits, config.prompts()).await;
        let (session, mut jobs) = (playback.session.clone(), Vec::new());
        let console = Console::new(session.clone());
        while let Some(call) = playback.next_call().await {
            match call.operation.as_str() {
                "run" | "enter" => jobs.push(start_job(&console, &call, config).await),
                // Other calls only read, or send raw input. If the link is down, a mismatch says why.
                _ if is_raw_input(&call) => drop(session.send(&call.input).await),
                _ => {}
            }
        }
        let results = Vec::from_iter(jobs.iter().map(|job| result(job, &session)));
        let spoken = console.dialect();
        playback.finish().await?;
        if let Some(name) = &self.expected.speaks {
            let (_, wanted) = DialectName::choices().into_iter().find(|(word, _)| word == name).unwrap();
            assert_eq!(spoken, wanted.dialect(), "the dialect at the end of {}", self.name());
        }
        Ok(results)
    }
}

fn is_raw_input(call: &record::Call) -> bool {
    call.operation == "send" || (call.operation == "control" && call.arguments["action"] == "interrupt")
}

async fn start_job(console: &Console, call: &record::Call, config: &Config) -> Result<Arc<Job>, Failure> {
    if let Some(job) = console.session.job()
        && timeout(LATENESS, job.ended()).await.is_err()
    {
        console.take_over().await;
    }
    let arguments = &call.arguments;
    let deadline = Instant::now() + Duration::from_millis(arguments["timeout_ms"].as_u64().unwrap_or(30_000));
    let settings = config.settings(&console.session);
    let context = JobContext { settings, key: Key::Given("any key".into()), deadline, cancelled: Default::default() };
    if call.operation == "enter" {
        let goal = if arguments["state"] == "bootloader" { Goal::Bootloader } else { Goal::Shell };
        return console.enter(goal, arguments["reboot"] == true, None, Default::default(), context).await;
    }
    let text = arguments["command"].as_str().unwrap().to_owned();
    console.run(Command { masked: text.clone(), text, is_exact: arguments["exact"].as_bool() }, None, context).await
}

impl Config {
    fn prompts(&self) -> Prompts {
        let kind = self.dialect.dialect().map_or(Prompt::Application, |dialect| dialect.prompt());
        let custom = self.prompt.iter().map(|pattern| (Regex::new(pattern).unwrap(), kind)).collect();
        Prompts { custom, ..Prompts::default() }
    }

    fn settings(&self, session: &Session) -> Settings {
        let usual = if session.endpoint().has_terminal() { "\r" } else { "\n" };
        let enter = self.enter.as_deref().unwrap_or(usual);
        // A recording does not hold the password, and its replay takes any.
        let credentials = |user| Credentials { user, password: Ok("any password".into()) };
        Settings {
            dialect: self.dialect.dialect(),
            expects_shell: !self.program,
            has_own_prompt: self.prompt.is_some(),
            enter: ["\r", "\n", "\r\n"].into_iter().find(|known| *known == enter).expect("CR, LF or both"),
            has_echo: self.echo.unwrap_or(true),
            probe: self.probe.clone().map_or(Probe::BuiltIn, Probe::Text),
            credentials: self.login_username.clone().map(credentials),
            separates_log_lines: true,
            elevation: None,
            locks: Vec::new(),
            stop_key: None,
            boot_command: None,
            verify_env_keys: Vec::new(),
            reboot_command: None,
            shell_command: None,
        }
    }
}

fn result(job: &Result<Arc<Job>, Failure>, session: &Session) -> JobResult {
    let progress = match job {
        Ok(job) => job.progress(),
        Err(failure) => return JobResult { failure: Some(format!("{:?}", failure.cause)), ..JobResult::default() },
    };
    let (exit_code, failure) = match progress.outcome {
        Some(Outcome::Done { exit_code }) => (exit_code, None),
        Some(Outcome::Failed(failure)) => (None, Some(format!("{:?}", failure.cause))),
        None => (None, Some("Running".into())),
    };
    JobResult { output: progress.output.map(|output| text(&output, session)), exit_code, failure }
}

/// A command's output as a reply has it: without kernel lines, our own typing and the final newline.
fn text(output: &Output, session: &Session) -> String {
    let (mut ranges, mut at) = (Vec::new(), output.range.start);
    for note in session.with_log(|log| log.notes(output.range.clone())).iter().filter(|note| !note.range.is_empty()) {
        ranges.push(at..note.range.start);
        at = at.max(note.range.end);
    }
    ranges.push(at..output.range.end);
    let mut text = String::new();
    let mut take = |line: Line| text.extend((!line.is_kernel()).then(|| line.text.clone() + newline(&line)));
    for range in ranges {
        let transcript = session.transcript(range.start);
        let mut transcript = session.with_log(|log| transcript.within(log)).verbatim();
        transcript.lift_log_lines(log_form(output.profile.as_ref()));
        transcript.lift_kernel_lines(output.kernel_floor);
        transcript.lift_up_to(output.kernel_ceiling);
        transcript.push(&session.with_log(|log| log.read(range)).1);
        let mut page = Page::new(session.size().cols, session.size().rows);
        transcript.by_ref().for_each(|line| page.push(line, &mut take));
        Some(transcript.rest().line)
            .filter(|rest| !rest.text.is_empty())
            .into_iter()
            .for_each(|it| page.push(it, &mut take));
        page.finish(&mut take);
    }
    let text = text.strip_suffix(&output.trailer).unwrap_or(&text);
    text.strip_suffix('\n').unwrap_or(text).into()
}

fn newline(line: &Line) -> &'static str {
    if line.kind == boardhand_console::LineKind::Whole { "\n" } else { "" }
}
