//! Programs on pipes.

use std::{collections::BTreeMap, fs};

use boardhand_link::{Ending, Link, PipeEndpoint, PipeSettings, Signal};

use crate::{
    contract::Peer,
    steps::{assert_error, close, eventually, open, refusal, rest, until},
};

fn settings(script: &str) -> PipeSettings {
    PipeSettings { program: "sh".into(), args: vec!["-c".into(), script.into()], cwd: None, env: BTreeMap::new() }
}

/// A shell, and the pid of a child of it that has left its session and ignores a hang-up.
struct Program(String);

impl Program {
    async fn running(script: &str) -> Option<(Self, Link)> {
        let child = r#"setsid sh -c 'trap "" HUP; echo $$; exec sleep 600' &"#;
        let mut link = open(&PipeEndpoint::new(settings(&format!("{child} {script}")))).await;
        Some((Self(until(&mut link.reader, "\n").await), link))
    }
}

impl Peer for Program {
    fn farewell() -> Ending {
        Ending { exit_code: Some(3), detail: "the program exited with code 3".into() }
    }

    async fn echoing(count: usize) -> Option<(Self, Link)> {
        // The job in the background keeps the pipe open.
        let script = format!("sleep 600 & head -c {count}; exit 3");
        Some((Self(String::new()), open(&PipeEndpoint::new(settings(&script))).await))
    }

    async fn deaf() -> Option<(Self, Link)> {
        Self::running("wait").await
    }

    async fn assert_freed(self) {
        eventually(|| fs::read(format!("/proc/{}/cmdline", self.0)).unwrap_or_default().is_empty()).await;
    }
}

contract!(Program);

#[tokio::test]
async fn both_streams_arrive_in_order_with_no_terminal() {
    let script = r#"echo "$PWD $WORD"; echo 2 >&2; echo 3; [ -t 0 ] || [ -t 1 ] || echo none"#;
    let env = BTreeMap::from([("WORD".into(), "a b".into())]);
    let mut link = open(&PipeEndpoint::new(PipeSettings { cwd: Some("/proc".into()), env, ..settings(script) })).await;
    assert_eq!(rest(&mut link).await, "/proc a b\n2\n3\nnone\n");
}

#[tokio::test]
async fn a_signal_reaches_the_program() {
    let mut link = open(&PipeEndpoint::new(settings("echo up; exec sleep 600"))).await;
    until(&mut link.reader, "up\n").await;
    link.controls.terminal().unwrap().signal(Signal::Int).await.unwrap();
    assert_eq!(rest(&mut link).await, "");
    assert_eq!(close(link).await.0.detail, "the program was ended by signal 2");
}

#[tokio::test]
async fn a_missing_program_is_named() {
    let endpoint = PipeEndpoint::new(PipeSettings { program: "no-such-program".into(), ..settings("") });
    assert_error!(refusal(&endpoint).await, NotFound, "no-such-program");
}
