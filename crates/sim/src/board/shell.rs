//! The last stage: a real program, with bytes copied both ways.

use std::future::pending;
use std::pin::pin;

use pty_process::blocking::Command;

use crate::host::Process;
use crate::record::Stage;
use crate::terminal::Terminal;

/// Returns when the program has ended, and with it whatever it started. `stray_line` follows its first prompt.
pub async fn run(terminal: &mut Terminal<'_>, command: Command, mut stray_line: Option<&str>) {
    let process = match Process::spawn(command) {
        Ok(process) => process,
        Err(error) => {
            terminal.prompt(&format!("sim: cannot start the shell: {error}\n"), Stage::Dead).await;
            return pending().await;
        }
    };
    let line = terminal.line;

    let input = async {
        loop {
            let _ = process.tty.write_all(&terminal.keys().await).await;
        }
    };
    let output = async {
        let mut ended = pin!(process.session.ended());
        let mut first = Some(Stage::Shell);
        while let Ok(bytes) = tokio::select! {
            biased;
            Ok(()) = &mut ended => Err(()),
            bytes = process.tty.read() => bytes.map_err(drop),
        } {
            line.write(&bytes).await;
            if let Some(text) = stray_line.take_if(|_| bytes.ends_with(b"# ")) {
                line.write(format!("{text}\r\n").as_bytes()).await;
            }
            if let Some(stage) = first.take() {
                line.recorder.enter(stage);
            }
        }
        process.session.kill();
        while let Ok(last_words) = process.tty.try_read() {
            line.write(&last_words).await;
        }
    };
    tokio::select! {
        () = input => {}
        () = output => {}
    }
}
