use std::{collections::BTreeMap, fs, path::Path};

use boardhand_link::{Ending, Link, PtyEndpoint, PtySettings, Signal, Size};

use crate::{
    contract::{Peer, RAW},
    steps::{assert_error, close, open, refusal, rest, send, until},
};

fn sh(script: &str) -> PtySettings {
    PtySettings {
        program: "sh".into(),
        args: vec!["-c".into(), script.into()],
        cwd: None,
        env: BTreeMap::new(),
        replaces_env: false,
        size: Size::default(),
    }
}

async fn start(script: &str) -> Link {
    open(&PtyEndpoint::new(sh(script))).await
}

/// Reads the next pid that was printed between `<` and `>`.
async fn pid(link: &mut Link) -> u32 {
    loop {
        let text = until(&mut link.reader, ">").await;
        if let Some(pid) = text.rsplit('<').next().and_then(|pid| pid.parse().ok()) {
            return pid;
        }
    }
}

/// An orphan stays a zombie for as long as init pleases, so that counts as ended.
fn is_running(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

struct Program(u32);

impl Program {
    async fn running(script: &str) -> Option<(Self, Link)> {
        let mut link = start(&format!("{RAW}; {script}")).await;
        Some((Self(pid(&mut link).await), link))
    }
}

impl Peer for Program {
    fn farewell() -> Ending {
        Ending { exit_code: Some(3), detail: "the program exited with code 3".into() }
    }

    async fn echoing(count: usize) -> Option<(Self, Link)> {
        Self::running(&format!("head -c {count}; exit 3")).await
    }

    async fn deaf() -> Option<(Self, Link)> {
        Self::running("exec sleep 600").await
    }

    async fn assert_freed(self) {
        assert!(!Path::new(&format!("/proc/{}", self.0)).exists(), "it is not reaped");
    }
}

contract!(Program);

#[tokio::test]
async fn output_outlasts_the_program() {
    let mut link = start("seq 20000").await;
    let expected: String = (1..=20000).map(|number| format!("{number}\r\n")).collect();
    assert!(rest(&mut link).await == expected);
    assert_eq!(close(link).await.0.exit_code, Some(0));
}

#[tokio::test]
async fn ends_with_the_program_though_a_child_holds_the_terminal() {
    for child in ["sleep 600", "yes"] {
        let mut link = start(&format!("trap '' HUP; sh -c 'echo \"<$$>\"; exec {child}' & read _")).await;
        let child = pid(&mut link).await;
        send(&mut link, "\n").await;
        rest(&mut link).await;
        assert_eq!(close(link).await.0.exit_code, Some(0));
        assert!(!is_running(child));
    }
}

#[tokio::test]
async fn lasts_while_the_program_does_without_its_terminal() {
    let mut link = start("exec <&- >&- 2>&-; echo back >/dev/tty; exit 4").await;
    assert_eq!(rest(&mut link).await, "back\r\n");
    assert_eq!(close(link).await.0.exit_code, Some(4));
}

/// An interactive shell with jobs that are hard to end, and the pids of them all.
async fn stubborn_family() -> (Link, Vec<u32>) {
    let mut link = start("exec sh -i").await;
    let stubborn = r#"sh -c 'trap "" HUP TERM; echo "<$$>"; exec sleep 600'"#;
    let mut pids = Vec::new();
    for line in [
        r#"trap "" HUP; echo "<$$>""#.to_owned(),
        format!("{stubborn} &"),
        format!("({stubborn} &)"),
        format!("sh -c 'setsid \"$@\"; :' - {stubborn} &"),
        r#"sh -c 'echo "<$$>"; kill -STOP $$' &"#.to_owned(),
        stubborn.to_owned(),
    ] {
        send(&mut link, &format!("{line}\n")).await;
        pids.push(pid(&mut link).await);
    }
    assert!(pids.iter().all(|pid| is_running(*pid)));
    (link, pids)
}

#[tokio::test]
async fn closing_ends_the_whole_tree_and_no_other() {
    let (bystander, _link) = Program::deaf().await.unwrap();
    let (link, pids) = stubborn_family().await;
    let _kept = close(link).await;
    assert_eq!(pids.into_iter().find(|pid| is_running(*pid)), None);
    assert!(is_running(bystander.0));
}

#[tokio::test]
async fn dropping_ends_the_whole_tree() {
    let (link, pids) = stubborn_family().await;
    drop(link);
    assert_eq!(pids.into_iter().find(|pid| is_running(*pid)), None);
}

#[tokio::test]
async fn has_its_folder_and_environment() {
    let folder = tempfile::tempdir().unwrap();
    let env = BTreeMap::from([("PAGER".into(), "less".into())]);
    let script = sh("printf '%s ' \"$(pwd -P)\" \"$TERM\" \"$LANG\" \"$PAGER\"");
    let settings = PtySettings { cwd: Some(folder.path().into()), env, ..script };
    let inherited =
        |name, default: &str| std::env::var(name).ok().filter(|value| !value.is_empty()).unwrap_or(default.into());
    let (term, lang) = (inherited("TERM", "xterm-256color"), inherited("LANG", "C.UTF-8"));
    let expected = format!("{} {term} {lang} less ", folder.path().canonicalize().unwrap().display());
    assert_eq!(rest(&mut open(&PtyEndpoint::new(settings)).await).await, expected);
}

#[tokio::test]
async fn resizes() {
    let mut link = start("stty size; read _; stty size").await;
    until(&mut link.reader, "24 80").await;
    link.controls.terminal().unwrap().resize(Size { cols: 132, rows: 50 }).await.unwrap();
    send(&mut link, "\n").await;
    until(&mut link.reader, "50 132").await;
}

#[tokio::test]
async fn signals_the_foreground_job_and_not_its_shell() {
    let mut link = start("exec sh -i").await;
    send(&mut link, "sh -c 'echo \"<$$>\"; exec sleep 600'; echo status $?\n").await;
    pid(&mut link).await;
    link.controls.terminal().unwrap().signal(Signal::Kill).await.unwrap();
    until(&mut link.reader, "status 137").await;
}

#[tokio::test]
async fn a_death_by_signal_has_no_exit_code() {
    let mut link = start("kill -9 $$").await;
    rest(&mut link).await;
    let (ending, controls) = close(link).await;
    assert_eq!((ending.exit_code, &*ending.detail), (None, "the program was ended by signal 9"));
    assert_error!(controls.terminal().unwrap().signal(Signal::Int).await.unwrap_err(), Io, "closed");
}

#[tokio::test]
async fn says_what_is_missing() {
    let fails = async |settings| refusal(&PtyEndpoint::new(settings)).await;
    let (program, cwd) = ("no-such-program".into(), Some("/no/such/folder".into()));
    assert_error!(fails(PtySettings { program, ..sh("") }).await, NotFound, "no-such-program");
    assert_error!(fails(PtySettings { cwd, ..sh("") }).await, NotFound, "/no/such/folder");
    assert_error!(fails(sh("\0")).await, Invalid);
}
