use std::net::SocketAddr;

use boardhand_link::{Behind, Port, SerialSettings, Socket};

use crate::network::{self, SshUrl, TELNET_PORT, decode};
use crate::serial::{SETTINGS, com_port, usb_port};
use crate::{Board, Config, LinkKind, labgrid, values};

const FORMS: &str = "A target is a board's name, a serial port such as /dev/ttyUSB0 or COM3, \
                     a URL (serial, usb, ssh, telnet, rfc2217, tcp, unix, listen, adb, labgrid), shell, powershell, pty or pipe";

/// What a caller asks to connect to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// A configured board, which has this link.
    Board {
        name: String,
        link: LinkKind,
    },
    /// A relative path is left as written: it starts at the caller's working directory.
    Serial(SerialSettings),
    Ssh {
        server: SshUrl,
        /// The hosts on the way, the nearest first.
        jump: Vec<SshUrl>,
    },
    Socket {
        socket: Socket,
        behind: Behind,
    },
    Listen {
        address: SocketAddr,
        behind: Behind,
    },
    /// With no serial, the only device.
    Adb(Option<String>),
    Pipe,
    Shell,
    PowerShell,
    Pty,
}

/// Why a text is no target. It never quotes a part that could be a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("{0}")]
    Unknown(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unsupported(String),
}

impl Target {
    pub fn parse(text: &str, config: &Config) -> Result<Self, TargetError> {
        let text = text.trim();
        if let Some((scheme, rest)) = text.split_once("://") {
            return url(&scheme.to_ascii_lowercase(), rest);
        }
        let (name, link) = text.split_once('/').unwrap_or((text, ""));
        if let Some(board) = config.board(name) {
            return board_link(board, link);
        }
        match text {
            "shell" => Ok(Self::Shell),
            "pty" => Ok(Self::Pty),
            "pipe" => Ok(Self::Pipe),
            "powershell" => Ok(Self::PowerShell),
            _ if is_parallel(text) => {
                Err(TargetError::Unsupported(format!("{text:.64} is a parallel port, and has no console")))
            }
            _ => match port(text) {
                Some(port) => Ok(Self::Serial(SerialSettings::new(port))),
                None if text.contains(['@', ':']) => {
                    Err(TargetError::Invalid(format!("the target has no scheme, as in ssh://user@host:port. {FORMS}")))
                }
                None => Err(unknown(name, config)),
            },
        }
    }
}

fn board_link(board: &Board, link: &str) -> Result<Target, TargetError> {
    let name = board.name.clone();
    let named = |kind: &LinkKind| link.is_empty() || kind.to_string().eq_ignore_ascii_case(link);
    if let Some(link) = board.links().find(named) {
        return Ok(Target::Board { name, link });
    }
    let links: Vec<_> = board.links().map(|kind| format!("{name}/{kind}")).collect();
    Err(TargetError::Invalid(match links.as_slice() {
        [] => format!(
            "board {name} has no link: set its serial.port, ssh.host, telnet.host or adb.serialNo in the config"
        ),
        links => format!("board {name} has no such link; it has {}", links.join(" and ")),
    }))
}

fn is_parallel(text: &str) -> bool {
    let stem = text.trim_end_matches(|char: char| char.is_ascii_digit());
    stem != text && ["LPT", r"\\.\LPT", "/dev/parport"].iter().any(|known| stem.eq_ignore_ascii_case(known))
}

fn port(text: &str) -> Option<Port> {
    let is_path = ["/", "./", "../", r"\\", r".\", r"..\"].iter().any(|s| text.starts_with(s));
    com_port(text).or_else(|| is_path.then(|| Port::Path(text.into())))
}

fn url(scheme: &str, rest: &str) -> Result<Target, TargetError> {
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let target = match scheme {
        "ssh" => ssh(rest),
        "usb" => usb_port(&decode(place))
            .map_err(|problem| format!("a USB target {problem}"))
            .and_then(|port| serial(port, query)),
        "serial" => port(&decode(place))
            .ok_or("a serial URL names a port, as in serial:///dev/ttyUSB0 or serial://COM3".into())
            .and_then(|port| serial(port, query)),
        "listen" => network::listen_address(place)
            .and_then(|address| Ok(Target::Listen { address, behind: network::behind(query, Behind::Pipe)? })),
        "adb" => network::adb_serial(&decode(rest.trim_end_matches('/')))
            .map(Target::Adb)
            .map_err(|problem| format!("what follows adb:// {problem}")),
        "labgrid" => labgrid::place(place)
            .map_err(|problem| format!("a labgrid target {problem}"))
            .and_then(|port| serial(port, query)),
        _ => network::socket(scheme, place)
            .unwrap_or_else(|| Err(format!("the target's scheme is unknown. {FORMS}")))
            .and_then(|found| socket(found, query)),
    };
    target.map_err(TargetError::Invalid)
}

fn serial(port: Port, query: &str) -> Result<Target, String> {
    with_parameters(SerialSettings::new(port), query).map(Target::Serial)
}

/// `settings`, changed by a query such as `baud=9600&parity=even`.
pub fn with_parameters(mut settings: SerialSettings, query: &str) -> Result<SerialSettings, String> {
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let setting = SETTINGS.iter().find(|setting| setting.parameter == name).ok_or_else(|| {
            let known = SETTINGS.map(|setting| setting.parameter).join(", ");
            format!("the target has an unknown parameter; the known ones are {known}")
        })?;
        (setting.apply)(&mut settings, value).map_err(|problem| format!("{name} {problem}"))?;
    }
    Ok(settings)
}

fn socket(socket: Socket, query: &str) -> Result<Target, String> {
    let default = match &socket {
        Socket::Rfc2217(_) => return serial(Port::Remote(socket), query),
        Socket::Telnet(address) if address.port == TELNET_PORT => Behind::Terminal,
        // The safe guess: taking a terminal for a serial line only makes typing slower.
        _ => Behind::Serial,
    };
    Ok(Target::Socket { socket, behind: network::behind(query, default)? })
}

fn ssh(rest: &str) -> Result<Target, String> {
    let (server, jump) = match rest.split_once("?jump=") {
        Some((server, jump)) => (server, SshUrl::parse_jumps(jump)?),
        None => (rest, Vec::new()),
    };
    Ok(Target::Ssh { server: SshUrl::parse(server)?, jump })
}

fn unknown(name: &str, config: &Config) -> TargetError {
    let names: Vec<_> = config.boards.iter().map(|board| board.name.as_str()).collect();
    let guess = values::did_you_mean(name, names.iter().copied().chain(["shell", "pty", "pipe"])).unwrap_or(".".into());
    let boards = match names.as_slice() {
        [] => "No boards are configured".into(),
        names => format!("The boards are {}", names.join(", ")),
    };
    TargetError::Unknown(format!("no board is named \"{name:.64}\"{guess} {boards}. {FORMS}"))
}
