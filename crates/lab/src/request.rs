//! What can be asked for. The comments on these types' fields are what a model reads about them.

use std::collections::BTreeMap;

use boardhand_dialect::DialectName;
pub use boardhand_session::{Direction, Method};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    List(List),
    Bus(boardhand_bus::Request),
    Open(Open),
    Run(Run),
    Send(Send),
    Wait(Wait),
    Read(Read),
    Control(Control),
    Close(Close),
    Terminal(crate::terminal::Request),
    Exchange(crate::Exchange),
    Enter(Enter),
    Locate(crate::Locate),
    Adb(crate::AdbCommand),
    Transfer(Transfer),
    Boots(Boots),
    Power(Power),
    Flash(Flash),
    Events(Events),
    Slot(crate::slots::Slot),
    File(crate::sandbox::File),
    Script(crate::folders::Script),
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct List {
    /// Default: boards, sessions and ports. places: those of a labgrid farm.
    pub kind: Option<ListKind>,
    /// For buses: a session or board. Default: this machine.
    pub session: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ListKind {
    Boards,
    Sessions,
    Adb,
    Places,
    Ports,
    Usb,
    Network,
    Buses,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Open {
    /// A board (cam, cam/ssh), a serial port (COM3, /dev/ttyUSB0, serial:///dev/ttyUSB0?baud=9600, usb://0403:6001), ssh://user@host:port?jump=user@bastion, adb://SERIAL, labgrid://PLACE, telnet://, rfc2217://, tcp:// or listen:// with host:port, unix:///path, shell, powershell, pty or pipe. Add ?behind=serial, terminal or pipe to say what a socket leads to. Default: the default board.
    pub target: Option<String>,
    /// For pty and pipe: the program and its arguments. For adb: one to run on the device; console_wait gives its exit code.
    pub command: Option<Vec<String>>,
    /// For shell, pty and pipe: the working directory.
    pub cwd: Option<String>,
    /// For shell, pty and pipe: variables to set.
    pub env: Option<BTreeMap<String, String>>,
    /// For a terminal: whether `env` is all of its variables.
    #[schemars(skip)]
    pub replaces_env: Option<bool>,
    /// Terminal width. Default 80, or 200 for powershell and cmd.exe.
    pub cols: Option<u16>,
    /// Terminal height. Default 24.
    pub rows: Option<u16>,
    /// Text encoding, such as gbk. Default utf-8.
    pub encoding: Option<String>,
    /// What an unfamiliar prompt is taken for. Default auto.
    pub dialect: Option<DialectName>,
    /// Regex of a REPL's or MCU shell's prompt, if it is not recognised.
    pub prompt: Option<String>,
    /// What Enter sends. Default cr, or lf with no terminal.
    pub line_ending: Option<LineEndingName>,
    /// Whether console_run keeps kernel messages out of output. Default separate.
    pub kernel_lines: Option<KernelLines>,
    /// Changes a serial port's settings, a board's too, as a target's query does: `baud=9600&parity=even`.
    #[schemars(skip)]
    pub serial: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LineEndingName {
    Cr,
    Lf,
    Crlf,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KernelLines {
    Separate,
    Inline,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// A session or a board. Default: the default board.
    pub session: Option<String>,
    /// Any shell text; one line for a bootloader or REPL.
    pub command: String,
    /// Ends the wait, not the command. Default 30000.
    pub timeout_ms: Option<u64>,
    /// Checksum the output, which keeps out damage and background text; stdout is then a pipe. Default: on a line that has shown damage.
    pub exact: Option<bool>,
    /// How long to look for a prompt, for a front that waits in short turns. Default `timeout_ms`.
    #[schemars(skip)]
    pub prompt_timeout_ms: Option<u64>,
    /// Report a build's errors and warnings even if there are none, or the output is not cut.
    #[schemars(skip)]
    pub diagnostics: Option<bool>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Send {
    /// A session or a board. Default: the default board.
    pub session: Option<String>,
    /// Text, sent as it is.
    pub text: Option<String>,
    /// Keys, sent after any text: enter, tab, esc, up, pagedown, f1, ctrl-c, shift-tab, ...
    pub keys: Option<Vec<String>>,
    /// Bytes as hex digits.
    pub hex: Option<String>,
    /// Text to keep out of the log; or loginPassword or ssh.password, to send that configured secret at a password prompt.
    pub secret: Option<String>,
    /// Press Enter afterwards. Default false, but true for a secret.
    pub enter: Option<bool>,
    /// Regex to wait for in the answer.
    pub wait_for: Option<String>,
    /// Return after this much silence. Default 300, without wait_for.
    pub quiet_ms: Option<u64>,
    /// Default 30000 with wait_for or quiet_ms, else 5000.
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    /// A session or a board. Default: the default board.
    pub session: Option<String>,
    /// Regex to wait for, in what has arrived since the last reply.
    pub pattern: Option<String>,
    /// Return after this much silence.
    pub quiet_ms: Option<u64>,
    /// Default 30000.
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Read {
    /// A session or a board. Default: the default board.
    pub session: Option<String>,
    /// Byte offset to page on from; 0 is the start. Default: the last reply's, or the start with grep, tail or save_to.
    pub cursor: Option<u64>,
    /// Default text.
    pub view: Option<View>,
    /// Only lines that match this regex.
    pub grep: Option<String>,
    /// Lines around each match.
    pub context: Option<u16>,
    /// Only the last so many lines, or bytes of hex.
    pub tail: Option<u32>,
    /// Start each line with its time of arrival.
    pub timestamps: Option<bool>,
    /// Default 8000.
    pub max_chars: Option<u32>,
    /// Write all of it to this new file instead.
    pub save_to: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum View {
    #[default]
    Text,
    Screen,
    Hex,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Control {
    /// A session or a board. Default: the default board.
    pub session: Option<String>,
    /// interrupt sends Ctrl-C. release frees the port for another program until reclaim.
    pub action: Action,
    /// break: milliseconds. sysrq: its key. lines: "dtr=0 rts=1, 100ms, rts=0" (1 asserts). baud: a rate, or auto to find it while the board prints. resize: 120x40. signal: TERM, KILL, ...
    pub value: Option<String>,
    /// For interrupt (default 3000) and baud auto (default 30000).
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Interrupt,
    Break,
    Sysrq,
    Lines,
    Baud,
    Resize,
    Signal,
    Release,
    Reclaim,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Close {
    /// A session, or a board for all of its sessions. Default: the default board.
    pub session: Option<String>,
    /// Close every session.
    pub all: Option<bool>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Enter {
    /// A session or a board. Default: the default board.
    pub session: Option<String>,
    /// Default shell.
    pub state: Option<Destination>,
    /// Reboot even if the board is already there.
    pub reboot: Option<bool>,
    /// Reset the board if it has crashed or hangs, which destroys the evidence.
    pub recover: Option<bool>,
    /// The user's answer to a locked shell's challenge. Never guess: attempts are limited.
    pub key: Option<String>,
    /// Default 45000. A boot that takes longer goes on; follow it with console_wait.
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    #[default]
    Shell,
    Bootloader,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Power {
    /// Or labgrid://PLACE. Default: the default board.
    pub board: Option<String>,
    /// cycle is off, a pause, and on.
    pub action: PowerAction,
    /// Ends the wait for the boot. Default 45000.
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PowerAction {
    On,
    Off,
    Cycle,
    Reset,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Flash {
    /// Default: the default board.
    pub board: Option<String>,
    /// As board_list shows. Default: the only one.
    pub recipe: Option<String>,
    /// A local file, if the recipe takes one.
    pub image: Option<String>,
    /// Ends the wait, not the flasher. Default 45000.
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Transfer {
    /// A session, or a board for its best link. Default: the default board.
    pub session: Option<String>,
    /// push is to the board.
    pub direction: Direction,
    /// A file on this machine.
    pub local: String,
    /// A file or folder on the board. In U-Boot an address, or to pull ADDRESS+LENGTH.
    pub remote: String,
    /// Default auto. console needs only BusyBox.
    pub method: Option<Method>,
    /// Ends the wait, not the copy. Default 45000.
    pub timeout_ms: Option<u64>,
    /// Shell text in place of `rz`, or of `sz {remote}`. It may start with `cd FOLDER &&`.
    #[schemars(skip)]
    pub zmodem_command: Option<String>,
    /// Fails the copy when it has got no further for this long.
    #[schemars(skip)]
    pub idle_limit_ms: Option<u64>,
    /// Cancels the copy after this long.
    #[schemars(skip)]
    pub time_limit_ms: Option<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Boots {
    /// A session or a board. Default: the default board.
    pub session: Option<String>,
    /// A boot's number, latest (default) or previous.
    pub boot: Option<String>,
    /// Compare it with a number, previous, pinned, or good (pinned, else the last that came up).
    pub against: Option<String>,
    /// Pin it as the good boot; false unpins.
    pub pin: Option<bool>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Events {
    /// Wait this long if there are none. Default 0.
    pub wait_ms: Option<u64>,
}
