//! The keeper's whole life.

use std::time::Duration;

use boardhand_link::{Endpoint, Link, OrLog, PipeEndpoint, PipeSettings, Signal, wait_at_most};
use tokio::{
    io::{AsyncBufRead, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, stdin, stdout},
    sync::watch,
    time::sleep,
};

use super::{END_NOW, HostProgram, INTERRUPT, Orders, Role};
use crate::gdb::{
    Execution, INTERRUPT_INTERVAL,
    mi::{self, Record},
    output::line,
};

/// For each step of letting the target go.
const STEP_LIMIT: Duration = Duration::from_secs(2);
/// A server outlasts us by this much, since gdb's keeper needs it to let the target run.
const SERVER_GRACE: Duration = Duration::from_secs(1);
/// No command of ours has this token.
const LAST_TOKEN: u64 = 0;

/// What gdb has printed so far.
#[derive(Clone)]
struct Heard {
    execution: Execution,
    has_finished: bool,
}

/// `None` if it got no orders.
pub async fn keep() -> Option<()> {
    let mut input = BufReader::new(stdin());
    let Orders { program, variables, role } = serde_json::from_slice(&line(&mut input).await?).ok()?;
    let HostProgram { path, arguments, folder } = program;
    let settings = PipeSettings { program: path, args: arguments, cwd: Some(folder.clone()), env: variables };
    let ending = match PipeEndpoint::new(settings).open().await {
        Ok(link) => attend(input, link, role).await,
        Err(error) => error.to_string(),
    };
    if role != Role::Server {
        std::fs::remove_dir_all(folder).or_log("remove gdb's folder");
    }
    say(format!("\n({ending})\n").as_bytes()).await;
    Some(())
}

/// Returns how the program has ended.
async fn attend(
    mut input: impl AsyncBufRead + Unpin,
    Link { reader, mut writer, controls }: Link,
    role: Role,
) -> String {
    let (sender, heard) = watch::channel(Heard { execution: Execution::Disconnected, has_finished: false });
    let obey = async {
        let interrupt = async || {
            if let Some(terminal) = controls.terminal() {
                terminal.signal(Signal::Int).await.or_log("interrupt gdb");
            }
        };
        let is_asked = loop {
            match line(&mut input).await {
                None => break false,
                Some(line) if line == END_NOW.as_bytes() => break true,
                Some(line) if line == INTERRUPT.as_bytes() => interrupt().await,
                Some(line) => drop(writer.write_all(&line).await),
            }
        };
        match role {
            Role::Server if is_asked => {}
            Role::Server => sleep(SERVER_GRACE).await,
            _ => let_go(&mut writer, heard, role, interrupt).await,
        }
    };
    tokio::select! {
        () = obey => {}
        () = pass_on(reader, sender) => {}
    }
    drop(writer);
    controls.close().await.detail
}

async fn pass_on(printed: impl AsyncRead + Unpin, heard: watch::Sender<Heard>) {
    let mut printed = BufReader::new(printed);
    while let Some(line) = line(&mut printed).await {
        let record = mi::parse(&line);
        heard.send_modify(|heard| {
            heard.execution.follow(&record);
            heard.has_finished |= matches!(record, Record::Result { token: Some(LAST_TOKEN), .. });
        });
        say(&line).await;
    }
}

/// Nobody may be listening any more.
async fn say(bytes: &[u8]) {
    let mut output = stdout();
    _ = output.write_all(bytes).await.and(output.flush().await);
}

/// OpenOCD leaves a target halted when gdb detaches. So firmware is continued, and then the connection just ends.
async fn let_go(
    gdb: &mut (impl AsyncWrite + Unpin),
    mut heard: watch::Receiver<Heard>,
    role: Role,
    interrupt: impl AsyncFn(),
) {
    let is_running = |heard: &Heard| heard.execution == Execution::Running;
    // gdb's interrupt would be a SIGINT for the program. The board's shell lets that go.
    if role == Role::ProgramGdb && is_running(&heard.borrow()) {
        return;
    }
    // Breakpoints can be taken out only while it is halted.
    let halt = async {
        while is_running(&heard.borrow()) {
            _ = gdb.write_all(b"-exec-interrupt\n").await;
            wait_at_most(INTERRUPT_INTERVAL, heard.wait_for(|heard| !is_running(heard))).await;
        }
    };
    wait_at_most(STEP_LIMIT, halt).await;
    if is_running(&heard.borrow()) {
        interrupt().await;
    }
    // gdb's exit ends a program that it has started, and detaches from any other.
    let last = if role == Role::FirmwareGdb { "-exec-continue" } else { "-gdb-exit" };
    let commands = format!("-gdb-set may-write-memory on\n-break-delete\n{last}\n{LAST_TOKEN}-gdb-show confirm\n");
    _ = gdb.write_all(commands.as_bytes()).await;
    wait_at_most(STEP_LIMIT, heard.wait_for(|heard| heard.has_finished)).await;
}
