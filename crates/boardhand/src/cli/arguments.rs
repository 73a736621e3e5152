//! The flags and subcommands. Their comments are the help text.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use boardhand_compat::config::SetName;
use boardhand_lab::ops::{enter::Destination, list::ListKind};
use boardhand_triage::Severity;
use clap::{Args, Parser, Subcommand};

use super::choice::one_of;

use super::setup::Place;

/// Dependable hands on embedded boards and terminals. With no command, serves MCP on stdio.
#[derive(Parser)]
#[command(name = "boardhand", version, disable_version_flag = true)]
pub struct Arguments {
    /// The config file [default: $BOARDHAND_CONFIG, ./boardhand.yaml, ./configs/config.yaml, or the user's]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A config of pty-mcp-server: also serves that set, which works in the file's folder
    #[arg(short, long, global = true, value_name = "FILE", conflicts_with = "config")]
    pub yaml: Option<PathBuf>,
    /// Work in this folder, as if started there
    #[arg(long, global = true, value_name = "FOLDER")]
    pub cwd: Option<PathBuf>,
    /// Then go up to the folder in which this client has its boardhand entry; `init` puts this in entries
    #[arg(long, value_name = "CLIENT")]
    pub project_of: Option<boardhand_setup::Client>,
    /// Reply in JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// What an agent may use besides what the config allows: local, buses
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',')]
    pub allow: Vec<String>,
    /// The sets of tools to serve: native, toolkit, pty-server, hardware, terminal [default: native]
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',')]
    pub tools: Vec<SetName>,
    /// Beside MCP on stdio, serve the web console on loopback [default port: any that is free]
    #[arg(long, global = true, value_name = "PORT", num_args = 0..=1, require_equals = true, default_missing_value = "0")]
    pub web: Option<u16>,
    /// Keep the token of serve or --web in this file, which is made if it is missing [default: a new token each time]
    #[arg(long, global = true, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Print version
    #[arg(short = 'V', short_alias = 'v', long, action = clap::ArgAction::Version)]
    pub version: (),
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve MCP on stdio
    Mcp,
    /// Serve MCP over HTTP, and the web console, until stopped
    Serve {
        /// Where to listen; a port alone is on loopback, and port 0 is any that is free
        #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:7411", value_parser = listening_place)]
        listen: SocketAddr,
        /// What clients may call this machine, besides localhost and its address
        #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = host_name)]
        host_name: Vec<String>,
    },
    /// Run a command on a board: its output goes to stdout, and its exit code becomes ours
    Run(Run),
    /// Run tests on boards; exits with 0 for a pass, 1 for a failure or a crash, and 255 for a fault of the bench or a file
    Test(super::test::Arguments),
    /// Wait until a board prints something, falls silent, or ends its boot
    Wait(super::wait::Wait),
    /// List a board's stored boots, or compare two, without opening its port
    Boots(super::wait::Boots),
    /// Stop what is running on a board's console, with Ctrl-C
    Interrupt {
        /// A board or a serial port
        target: String,
    },
    /// Use a board's console from this terminal, beside any agent
    Attach(super::attach::Attach),
    /// Copy a file to a board, or into U-Boot's memory
    Push(super::transfer::Push),
    /// Copy a file from a board
    Pull(super::transfer::Pull),
    /// Bring a board to its shell or bootloader
    Enter {
        /// A board, a serial port or an ssh:// address
        target: String,
        #[arg(default_value = "shell", ignore_case = true, value_parser = one_of::<Destination>())]
        state: Destination,
        /// Reboot even if the board is already there
        #[arg(long)]
        reboot: bool,
        /// Reset the board if it has crashed or hangs
        #[arg(long)]
        recover: bool,
        /// Run this at the bootloader on the way; it can be given several times
        #[arg(long = "command", visible_alias = "commands", value_name = "COMMAND")]
        commands: Vec<String>,
        /// Reboot with these kernel arguments added, for one boot
        #[arg(long, value_name = "ARGUMENTS", allow_hyphen_values = true)]
        bootargs: Option<String>,
        /// The answer to a locked shell's challenge
        #[arg(long)]
        key: Option<String>,
        /// Give up after this long
        #[arg(long, value_name = "SECONDS", default_value = "180", value_parser = seconds)]
        timeout: Duration,
    },
    /// Switch a board's power, and wait for its boot
    Power(super::power::Power),
    /// Run one of a board's flash recipes, and wait for its boot
    Flash(super::power::Flash),
    /// Show where a board's firmware or program is, or read from it, and leave it running
    Debug(super::debug::Debug),
    /// List the configured boards and this machine's ports, its USB devices, network adapters or buses, or a labgrid farm's places
    List {
        #[arg(ignore_case = true, value_parser = one_of::<ListKind>())]
        kind: Option<ListKind>,
        /// For buses: the board whose buses are meant [default: this machine]
        target: Option<String>,
    },
    /// Set a folder up for Claude Code, OpenCode, Codex, VS Code and Cursor, and trust its config
    Init {
        #[command(flatten)]
        place: Place,
        /// The board's name in a new config [default: board-example]
        #[arg(short, long, value_name = "NAME")]
        device: Option<String>,
    },
    /// Remove what init added and you have not edited
    Uninstall(Place),
    /// Print the settings in force, without secrets
    Config {
        /// Only this board's
        #[arg(short, long, value_name = "NAME")]
        board: Option<String>,
    },
    /// List the sessions that have been recorded
    Recordings { board: Option<String> },
    /// Write a recorded session to stdout, or a test drafted from it
    Export(super::recordings::Export),
    /// Find the crashes and boots in a saved console log
    Triage(Triage),
    /// Trust the config in this folder, or a host's changed SSH key
    Trust {
        /// Forget this host's stored key, so that its next one is trusted
        #[arg(long, value_name = "HOST:PORT", value_parser = host_and_port)]
        host_key: Option<(String, u16)>,
    },
    /// Check the config, ports, permissions, adb, debuggers and clients' settings, without opening a port
    Doctor,
    /// Test an adapter whose TX is wired to its RX, or a configured board, and print a report for a bug report
    Selftest(super::selftest::Arguments),
    /// Print a shell's completion script
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder, such as ~/.local/share/man/man1
    Man { folder: PathBuf },
    /// Drive a simulated board, with no hardware or config
    Demo,
}

#[derive(Args)]
pub struct Run {
    /// A board, a serial port, an ssh:// address or shell
    pub target: String,
    /// The command; several words are joined with blanks, and need -- before any that starts with -
    #[arg(required = true)]
    pub command: Vec<String>,
    /// Stop waiting after this long, and exit with 124 [default: never]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Checksum the output, which keeps out damage and background text
    #[arg(long)]
    pub exact: bool,
    /// Exit with 1, and not 0, if the board raises an alert of this severity or a graver one
    #[arg(long, value_name = "SEVERITY", ignore_case = true, value_parser = one_of::<Severity>())]
    pub fail_on: Option<Severity>,
}

#[derive(Args)]
pub struct Triage {
    /// The log, or - for stdin
    pub file: PathBuf,
    /// The board whose `elf` and `alerts` apply [default: the default board]
    #[arg(long, value_name = "NAME")]
    pub board: Option<String>,
    /// An ELF file that gives frames their functions, files and lines; may be repeated
    #[arg(long, value_name = "FILE")]
    pub elf: Vec<PathBuf>,
    /// Exit with 1 if there is an alert of this severity or a graver one
    #[arg(long, value_name = "SEVERITY", ignore_case = true, value_parser = one_of::<Severity>())]
    pub fail_on: Option<Severity>,
}

pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .filter(|time| time.as_millis() <= boardhand_lab::limits::WAIT_MS.into())
        .ok_or("expected a number of seconds, up to a week")
}

fn listening_place(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    let place = port.map(|port| ([127, 0, 0, 1], port).into()).or_else(|_| text.parse());
    place.map_err(|_| "expected a port, or an address and a port such as 127.0.0.1:7411 or [::1]:7411")
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.parse::<std::net::IpAddr>().is_ok() || !text.contains([':', '/', '*']);
    (is_plain && !text.is_empty()).then(|| text.into()).ok_or("expected a name alone, with no scheme, port or wildcard")
}

fn host_and_port(text: &str) -> Result<(String, u16), &'static str> {
    let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, "22"));
    Ok((
        host.trim_matches(['[', ']']).to_owned(),
        port.parse().map_err(|_| "expected a port from 1 to 65535 after the colon")?,
    ))
}
