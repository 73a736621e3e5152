use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use boardhand_link::{Address, SerialSettings};
use boardhand_triage::Rules;
use regex::Regex;

use crate::extension::Slot;
use crate::{Become, ConsoleSettings, Power, Psh, Recipe, RttLink, Secret, SshUrl};

/// A named device and the links that reach it.
#[derive(Clone, Debug, Default)]
pub struct Board {
    pub name: String,
    pub serial: Option<SerialLink>,
    pub ssh: Option<SshLink>,
    pub telnet: Option<TelnetLink>,
    pub adb: Option<AdbLink>,
    pub debug: Option<crate::Debug>,
    /// `true` captures its console from the start, `false` only on request, and `None` from the first use of any link.
    pub auto_open: Option<bool>,
    /// Whether its sessions are recorded, if the board has its own setting.
    pub record: Option<bool>,
    /// Whether the user has trusted this board's hosts. Pass it as `configured` to
    /// [`NetworkPolicy::own_keys`](crate::NetworkPolicy::own_keys). A local serial port needs no trust.
    pub trusted: bool,
    /// `become`, for the links that have none of their own.
    pub elevation: Option<Become>,
    pub psh: Psh,
    pub shell_prompt: Option<Regex>,
    pub vendor_cli: Option<VendorCli>,
    pub reboot_command: Option<String>,
    /// Its own rules, and those for all boards.
    pub alerts: Rules,
    pub elf: Vec<PathBuf>,
    pub power: Power,
    pub recipes: Vec<Recipe>,
    pub extension: Slot,
}

impl Board {
    /// For SSH, the `configured` argument of [`NetworkPolicy::address`](crate::NetworkPolicy::address).
    /// Loopback needs no trust, since an emulated board lives there.
    pub fn trusts_address(&self, address: IpAddr) -> bool {
        self.trusted || address.to_canonical().is_loopback()
    }

    /// The links it has, the preferred one first.
    pub fn links(&self) -> impl Iterator<Item = LinkKind> {
        use LinkKind::{Adb, Rtt, Serial, Ssh, Telnet};
        [Serial, Ssh, Telnet, Adb, Rtt].into_iter().filter(|&link| self.console(link).is_some())
    }

    pub fn rtt(&self) -> Option<&RttLink> {
        self.debug.as_ref()?.rtt.as_ref()
    }

    /// The link that shows its boots.
    pub fn boot_link(&self) -> Option<LinkKind> {
        self.links().find(|link| matches!(link, LinkKind::Serial | LinkKind::Rtt))
    }

    pub fn console(&self, link: LinkKind) -> Option<&ConsoleSettings> {
        match link {
            LinkKind::Serial => self.serial.as_ref().map(|link| &link.console),
            LinkKind::Ssh => self.ssh.as_ref().map(|link| &link.console),
            LinkKind::Telnet => self.telnet.as_ref().map(|link| &link.console),
            LinkKind::Adb => self.adb.as_ref().map(|link| &link.console),
            LinkKind::Rtt => self.rtt().map(|link| &link.console),
        }
    }

    /// A link's port or address, for display.
    pub fn place(&self, link: LinkKind) -> Option<String> {
        match link {
            LinkKind::Serial => {
                let settings = &self.serial.as_ref()?.settings;
                let rate = settings.known_baud().map(|baud| format!(" at {baud} baud"));
                Some(format!("{}{}", settings.port, rate.unwrap_or_default()))
            }
            LinkKind::Ssh => self.ssh.as_ref().map(|link| {
                let origin = if link.is_auto() { " (address from the serial console)" } else { "" };
                link.jump
                    .iter()
                    .rev()
                    .fold(format!("{}{origin}", link.login), |place, jump| format!("{place} through {jump}"))
            }),
            LinkKind::Telnet => self.telnet.as_ref().map(|link| link.address.to_string()),
            LinkKind::Adb => self.adb.as_ref().map(|link| link.serial.clone().unwrap_or("the only device".into())),
            LinkKind::Rtt => self.rtt().map(|link| link.socket.to_string()),
        }
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &Secret> {
        let consoles = || self.links().filter_map(|link| self.console(link));
        let elevations = consoles().flat_map(|console| &console.elevation).chain(&self.elevation);
        let consoles = consoles().map(|console| &console.login_password).chain(elevations.map(|it| &it.password));
        let logins = self.ssh.iter().flat_map(|ssh| ssh.jump.iter().chain([&ssh.login]));
        consoles.chain(logins.flat_map(|login| [&login.password, &login.passphrase])).flatten()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LinkKind {
    Serial,
    Ssh,
    Telnet,
    Adb,
    Rtt,
}

impl LinkKind {
    /// Served by the board's system, so it offers more than one shell and is down during a boot.
    pub fn is_network(self) -> bool {
        matches!(self, Self::Ssh | Self::Telnet | Self::Adb)
    }
}

impl fmt::Display for LinkKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Serial => "serial",
            Self::Ssh => "ssh",
            Self::Telnet => "telnet",
            Self::Adb => "adb",
            Self::Rtt => "rtt",
        })
    }
}

#[derive(Clone, Debug)]
pub struct SerialLink {
    pub settings: SerialSettings,
    pub console: ConsoleSettings,
}

#[derive(Clone, Debug)]
pub struct SshLink {
    pub login: SshLogin,
    /// The hosts on the way, the nearest first.
    pub jump: Vec<SshLogin>,
    pub console: ConsoleSettings,
}

impl SshLink {
    /// The `host` of a board whose serial console tells its address and its host key.
    pub const AUTO: &str = "auto";

    pub fn is_auto(&self) -> bool {
        self.login.host.eq_ignore_ascii_case(Self::AUTO)
    }
}

/// What is left unset may come from `~/.ssh/config`.
#[derive(Clone, Debug, Default)]
pub struct SshLogin {
    pub host: String,
    pub port: Option<u16>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub private_key: Option<PathBuf>,
    pub passphrase: Option<Secret>,
    pub accept_changed_host_key: bool,
}

impl From<SshUrl> for SshLogin {
    fn from(SshUrl { user, password, host, port }: SshUrl) -> Self {
        Self { host, port, username: user, password: password.map(Secret::literal), ..Self::default() }
    }
}

/// `user@host port 22`, as far as that is set.
impl fmt::Display for SshLogin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.username.iter().try_for_each(|user| write!(f, "{user}@"))?;
        f.write_str(&self.host)?;
        self.port.iter().try_for_each(|port| write!(f, " port {port}"))
    }
}

/// The board's own telnet server. A terminal server is a [`SerialLink`].
#[derive(Clone, Debug)]
pub struct TelnetLink {
    pub address: Address,
    pub console: ConsoleSettings,
}

#[derive(Clone, Debug)]
pub struct AdbLink {
    /// `None` means the only device.
    pub serial: Option<String>,
    pub console: ConsoleSettings,
}

/// A vendor's own command line, and the way from it to `sh`.
#[derive(Clone, Debug)]
pub struct VendorCli {
    pub prompt: Regex,
    pub shell_command: String,
}
