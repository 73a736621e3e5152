//! `boardhand demo`: a simulated board, driven by the requests that an agent's tools make.

use boardhand_api::{Code, Error, OperationResult, Reply, Status};
use boardhand_config::Environment;
use boardhand_lab::{
    Caller, Lab, Operation, Role,
    ops::{
        enter::{Destination, Enter},
        run::{Run, RunResult},
    },
};
use boardhand_sim::LoopbackBoard;
use boardhand_triage::State;

use super::context::show;
use crate::mcp::Model;

/// A port's name on this system. The double quotes below are for cmd.exe, which knows no others.
const EXAMPLE_PORT: &str = match () {
    () if cfg!(windows) => "COM3",
    () if cfg!(target_os = "macos") => "/dev/cu.usbserial-0001",
    () => "/dev/ttyUSB0",
};

struct Demo {
    lab: Lab,
    caller: Caller,
}

pub(super) async fn play() -> Result<(), Error> {
    let failed = |error| Error::new(Code::Io, format!("the simulated board did not start: {error}"));
    let board = LoopbackBoard::bind().await.map_err(failed)?;
    let port = format!("tcp://{}", board.address().map_err(failed)?);
    let folder = tempfile::tempdir().map_err(failed)?;
    let config = folder.path().join("demo.yaml");
    let serial = serde_json::json!({"port": port, "loginUsername": "root", "loginPassword": "root"});
    std::fs::write(&config, format!("devices:\n  sim:\n    serial: {serial}\n")).map_err(failed)?;
    let caller = Caller::new("demo", Role::Agent { allow: Vec::new() }, folder.path().into());
    let demo = Demo { lab: Lab::new(Some(config), Environment::within(folder.path())), caller };

    show("This board is simulated: its bootloader, kernel log, login and small shell, behind a loopback socket.\n");
    show("boardhand drives it as it would a real one, and each reply below is what an agent would get.\n");
    let played = tokio::select! {
        played = demo.play() => played,
        Err(error) = board.run() => Err(failed(error)),
    };
    demo.lab.close_all().await;
    played
}

impl Demo {
    async fn play(&self) -> Result<(), Error> {
        let exits_with = |code| move |reply: &Reply<RunResult>| reply.result.exit_code() == Some(code);
        self.run("One call opens the port, waits for the boot, logs in and runs a command.", "uname -a", exits_with(0))
            .await?;
        self.run(
            "A command that fails gives its output and its exit code.",
            "cat /etc/hostname /no/such/file",
            exits_with(1),
        )
        .await?;
        self.enter("Reboot, and stop the countdown.", Destination::Bootloader, State::Bootloader).await?;
        self.run("The same tool speaks to the bootloader.", "version", exits_with(0)).await?;
        self.enter("Boot on, and log in again.", Destination::Shell, State::Shell).await?;
        let is_caught = |reply: &Reply<RunResult>| reply.status == Some(Status::Crashed) && !reply.alerts.is_empty();
        self.run("The simulated kernel panics. The wait ends at once, and says so.", "sim-panic", is_caught).await?;
        show("\nThat was the simulator. `boardhand list` names this machine's ports. For a real board:\n");
        show(format_args!("boardhand run {EXAMPLE_PORT} \"uname -a\"\n"));
        Ok(())
    }

    async fn run(&self, story: &str, command: &str, is_right: impl Fn(&Reply<RunResult>) -> bool) -> Result<(), Error> {
        let request = Run { command: command.into(), ..Run::default() };
        self.step(story, &format!("console_run {command:?}"), request, is_right).await
    }

    async fn enter(&self, story: &str, destination: Destination, state: State) -> Result<(), Error> {
        let request = Enter { state: Some(destination), ..Enter::default() };
        self.step(story, &format!("board_enter {}", serde_json::json!(destination)), request, |reply| {
            reply.state == Some(state)
        })
        .await
    }

    async fn step<O: Operation>(
        &self,
        story: &str,
        call: &str,
        request: O,
        is_right: impl Fn(&Reply<O::Output>) -> bool,
    ) -> Result<(), Error> {
        show(format_args!("\n# {story}\n> {call}\n"));
        let reply = self.lab.call(&self.caller, request).await;
        show(format_args!("{}\n", reply.text(&Model)));
        if is_right(&reply) { Ok(()) } else { Err(Error::new(Code::Internal, "the demo did not go as it should")) }
    }
}
