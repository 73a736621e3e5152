//! The keys under a device.

use boardhand_link::{Port, SerialSettings, Socket};
use boardhand_triage::Rules;

use super::field::{Field, Result, loose_pattern, pattern};
use super::remote::{self, Approval};
use super::secret::secret;
use super::section::Section;
use super::{power, toolkit, triage, unlock};
use crate::labgrid::place;
use crate::network::socket;
use crate::serial::{SETTINGS, com_port, usb_port};
use crate::words::{choose, flag};
use crate::{Board, ConsoleSettings, ExecTimeouts, Probe, SerialLink, Uboot, VendorCli, encoding};

const KEYS: &[&str] =
    &["serial", "ssh", "telnet", "adb", "autoOpen", "record", "psh", "promptPattern", "vendorCli", "rebootCommand"];

pub const CONSOLE_KEYS: &[&str] =
    &["encoding", "lineEnding", "dialect", "prompt", "loginUsername", "loginPassword", "keyProvider"];
const SERIAL_KEYS: &[&str] = &["port", "echo", "probe", "kernelLines", "uboot"];
const UBOOT_KEYS: &[&str] = &["prompt", "autobootPrompts", "stopKey", "bootCommand", "verifyEnvKeys"];

/// What the top of the file sets for every device.
pub struct Inherited {
    pub exec: ExecTimeouts,
    pub alerts: Rules,
}

pub fn board(name: &str, field: Field, Inherited { exec, alerts }: &Inherited) -> Result<Board> {
    if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\']) {
        return Err(field.error("needs a name that cannot be taken for a path"));
    }
    let device = Section::new(field, &[KEYS, &["execTimeout", "alerts", "elf", "power", "flash"], toolkit::EXEC_KEYS])?;
    let mut approval = Approval(true);
    Ok(Board {
        name: name.into(),
        serial: serial(device.get("serial"), &mut approval)?,
        ssh: remote::ssh(device.get("ssh"), &mut approval)?,
        telnet: remote::telnet(device.get("telnet"), &mut approval)?,
        adb: remote::adb(device.get("adb"), &mut approval)?,
        auto_open: device.get("autoOpen").parse(flag)?,
        record: device.get("record").parse(flag)?,
        trusted: approval.0,
        psh: unlock::psh(device.get("psh"))?,
        exec: toolkit::exec_timeouts(&device, &toolkit::nested_exec_timeouts(&device, exec)?)?,
        shell_prompt: device.get("promptPattern").parse(pattern)?,
        vendor_cli: vendor_cli(device.get("vendorCli"))?,
        reboot_command: device.get("rebootCommand").string()?,
        alerts: triage::alerts(device.get("alerts"), alerts)?,
        elf: triage::elf(&device.get("elf"))?,
        power: power::power(device.get("power"))?,
        recipes: power::recipes(device.get("flash"))?,
    })
}

fn vendor_cli(field: Field) -> Result<Option<VendorCli>> {
    let cli = Section::new(field, &[&["prompt", "shellCommand"]])?;
    match (cli.get("prompt").parse(pattern)?, cli.get("shellCommand").string()?) {
        (Some(prompt), Some(shell_command)) => Ok(Some(VendorCli { prompt, shell_command })),
        (None, None) => Ok(None),
        _ => Err(cli.field.error("needs both prompt and shellCommand")),
    }
}

fn serial(field: Field, approval: &mut Approval) -> Result<Option<SerialLink>> {
    let line_keys = SETTINGS.map(|setting| setting.key);
    let link = Section::new(field, &[SERIAL_KEYS, &line_keys, CONSOLE_KEYS])?;
    let place = link.get("port").or_toolkit("SERIAL_PORT");
    let Some(port) = port(&place)? else { return Ok(None) };
    let destination = match &port {
        Port::Path(path) => path.display().to_string(),
        Port::Remote(socket) => {
            approval.claim(&place, &socket.to_string());
            socket.to_string()
        }
        Port::Place(place) => place.to_string(),
        Port::Usb { vendor, product, serial, .. } => {
            format!("usb://{vendor:04x}:{product:04x}/{}", serial.as_deref().unwrap_or_default())
        }
    };
    let mut settings = SerialSettings::new(port);
    for setting in &SETTINGS {
        let field = link.get(setting.key);
        let field = if setting.key == "baudRate" { field.or_toolkit("SERIAL_BAUDRATE") } else { field };
        field.parse(|text| (setting.apply)(&mut settings, text))?;
    }
    let lift = |text: &str| choose(text, &[("separate", true), ("inline", false)]);
    let console = ConsoleSettings {
        echo: link.get("echo").parse(flag)?.unwrap_or(true),
        probe: link.get("probe").text()?.map(probe).unwrap_or_default(),
        lift_kernel_lines: link.get("kernelLines").parse(lift)?.unwrap_or(true),
        uboot: uboot(link.get("uboot"))?,
        ..console(&link, &destination)?
    };
    Ok(Some(SerialLink { settings, console }))
}

/// The text of a link's `port` or `host`, unless it switches the link off.
pub fn enabled<'a>(field: &Field<'a>) -> Result<Option<&'a str>> {
    Ok(field.text()?.map(str::trim).filter(|text| !text.eq_ignore_ascii_case("none")))
}

fn port(field: &Field) -> Result<Option<Port>> {
    let Some(text) = enabled(field)? else { return Ok(None) };
    match (com_port(text), text.split_once("://")) {
        (Some(port), _) => Ok(Some(port)),
        (_, None) => Ok(field.path()?.map(Port::Path)),
        (_, Some((scheme, rest))) if scheme.eq_ignore_ascii_case("usb") => field.parse(|_| usb_port(rest)),
        (_, Some((scheme, rest))) if scheme.eq_ignore_ascii_case("labgrid") => field.parse(|_| place(rest)),
        (_, Some((scheme, rest))) => match socket(&scheme.to_ascii_lowercase(), rest) {
            Some(Ok(Socket::Unix(path))) => Ok(Some(Port::Remote(Socket::Unix(field.reading.folder.join(path))))),
            Some(Ok(socket)) => Ok(Some(Port::Remote(socket))),
            Some(Err(problem)) => Err(field.error(&format!("is no usable URL: {problem}"))),
            None => Err(field
                .error("must be a path, a COM port, a usb://, rfc2217://, telnet://, tcp://, unix:// or labgrid:// URL, or none")),
        },
    }
}

fn probe(text: &str) -> Probe {
    match flag(text) {
        // A digit is a key to press.
        Ok(true) if text != "1" => Probe::BuiltIn,
        Ok(false) if text != "0" => Probe::Forbidden,
        _ => Probe::Text(text.into()),
    }
}

fn uboot(field: Field) -> Result<Uboot> {
    let uboot = Section::new(field, &[UBOOT_KEYS])?;
    Ok(Uboot {
        prompt: uboot.get("prompt").parse(pattern)?,
        autoboot_prompts: uboot.get("autobootPrompts").each(|item| item.parse(loose_pattern))?,
        stop_key: uboot.get("stopKey").string()?,
        boot_command: uboot.get("bootCommand").string()?,
        verify_env_keys: uboot.get("verifyEnvKeys").each(Field::string)?,
    })
}

pub fn console(link: &Section, destination: &str) -> Result<ConsoleSettings> {
    let defaults = ConsoleSettings::default();
    Ok(ConsoleSettings {
        encoding: link.get("encoding").parse(encoding)?.unwrap_or(defaults.encoding),
        line_ending: link.get("lineEnding").parse(str::parse)?,
        dialect: link
            .get("dialect")
            .parse(|text| crate::words::choose(text, &boardhand_dialect::DialectName::choices()))?
            .unwrap_or_default(),
        prompt: link.get("prompt").parse(pattern)?,
        login_username: link.get("loginUsername").text()?.map(|name| name.trim().into()),
        login_password: secret(&link.get("loginPassword"), destination)?,
        key_provider: unlock::key_provider(link.get("keyProvider"))?,
        ..defaults
    })
}
