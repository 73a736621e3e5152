//! The keys under a device.

use boardhand_link::{BAUD_RATES, Port, SerialSettings, Socket};
use boardhand_triage::Rules;

use super::elevation::elevation;
use super::field::{Field, Result, loose_pattern, pattern};
use super::secret::secret;
use super::section::Section;
use super::{debug, power, remote, triage, unlock};
use crate::labgrid::place;
use crate::network::socket;
use crate::serial::{SETTINGS, com_port, usb_port};
use crate::values::{choose, flag, number};
use crate::{Board, ConsoleSettings, Probe, SerialLink, Uboot, VendorCli, encoding, profile_named};

/// `alerts` are the rules that the top of the file sets for every device.
pub fn board(name: &str, field: Field, alerts: &Rules) -> Result<Board> {
    if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\']) {
        return Err(field.error("needs a name that cannot be taken for a path"));
    }
    let reader = field.reader;
    let untrusted_hosts = || reader.collected.borrow().untrusted_hosts;
    let destinations = || reader.collected.borrow().destinations.join(", ");
    let read = |device: &Section| {
        let untrusted_before = untrusted_hosts();
        reader.collected.borrow_mut().destinations.clear();
        Ok(Board {
            name: name.into(),
            serial: device.get("serial").section(serial)?,
            ssh: device.get("ssh").section(remote::ssh)?,
            telnet: device.get("telnet").section(remote::telnet)?,
            adb: device.get("adb").section(remote::adb)?,
            elevation: elevation(&device.get("become"), &destinations())?,
            debug: debug::debug(&device.get("debug"))?,
            trusted: untrusted_hosts() == untrusted_before,
            auto_open: device.get("autoOpen").parse(flag)?,
            record: device.get("record").parse(flag)?,
            psh: device.get("psh").section(unlock::psh)?,
            extension: reader.environment.extension.read_device(device)?,
            shell_prompt: device.get("promptPattern").parse(pattern)?,
            vendor_cli: device.get("vendorCli").section(vendor_cli)?,
            reboot_command: device.get("rebootCommand").string()?,
            alerts: device.get("alerts").section(|section| triage::alerts(section, alerts))?,
            elf: triage::elf(&device.get("elf"))?,
            power: device.get("power").section(power::power)?,
            recipes: power::recipes(&device.get("flash"))?,
        })
    };
    // An extension may go on without a board that fails.
    reader.with_defaults_if(Result::is_ok, || field.section(read))
}

fn vendor_cli(cli: &Section) -> Result<Option<VendorCli>> {
    match (cli.get("prompt").parse(pattern)?, cli.get("shellCommand").string()?) {
        (Some(prompt), Some(shell_command)) => Ok(Some(VendorCli { prompt, shell_command })),
        (None, None) => Ok(None),
        _ => Err(cli.field.error("needs both prompt and shellCommand")),
    }
}

fn serial(link: &Section) -> Result<Option<SerialLink>> {
    let port_field = link.required("port");
    let Some(port) = port(&port_field)? else { return Ok(None) };
    let destination = match &port {
        Port::Path(path) => path.display().to_string(),
        Port::Remote(socket) => {
            remote::claim_host(&port_field, &socket.to_string());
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
        field.parse(|text| (setting.apply)(&mut settings, text))?;
        (setting.show)(&settings).inspect(|value| field.list_default(value));
    }
    let lift = |text: &str| choose(text, &[("separate", true), ("inline", false)]);
    let console = ConsoleSettings {
        echo: link.get("echo").parse(flag)?.unwrap_or(true),
        probe: link.get("probe").text()?.map(probe).unwrap_or_default(),
        lift_kernel_lines: link.get("kernelLines").parse(lift)?.unwrap_or(true),
        uboot: link.get("uboot").section(uboot)?,
        transfer_baud: link.get("transferBaud").parse(|text| number(text, BAUD_RATES))?,
        ..console(link, &destination)?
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
            Some(Ok(Socket::Unix(path))) => Ok(Some(Port::Remote(Socket::Unix(field.reader.folder.join(path))))),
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

fn uboot(uboot: &Section) -> Result<Uboot> {
    Ok(Uboot {
        prompt: uboot.get("prompt").parse(pattern)?,
        autoboot_prompts: uboot.get("autobootPrompts").each(|item| item.parse(loose_pattern))?,
        stop_key: uboot.get("stopKey").string()?,
        boot_command: uboot.get("bootCommand").string()?,
        verify_env_keys: uboot.get("verifyEnvKeys").each(Field::string)?,
    })
}

/// The keys that every link has. Secrets are approved for `destination` only.
pub fn console(link: &Section, destination: &str) -> Result<ConsoleSettings> {
    let (defaults, encoding_field) = (ConsoleSettings::default(), link.get("encoding"));
    link.field.reader.collected.borrow_mut().destinations.push(destination.into());
    encoding_field.list_default(defaults.encoding.name().to_lowercase());
    Ok(ConsoleSettings {
        encoding: encoding_field.parse(encoding)?.unwrap_or(defaults.encoding),
        line_ending: link.get("lineEnding").parse(str::parse)?,
        dialect: link
            .get("dialect")
            .parse(|text| choose(text, &boardhand_dialect::DialectName::choices()))?
            .unwrap_or_default(),
        profile: link.get("profile").parse(|name| profile_named(&link.field.reader.profiles.borrow(), name))?,
        prompt: link.get("prompt").parse(pattern)?,
        login_username: link.get("loginUsername").text()?.map(|name| name.trim().into()),
        login_password: secret(&link.get("loginPassword"), destination)?,
        elevation: elevation(&link.get("become"), destination)?,
        key_provider: link.get("keyProvider").section(unlock::key_provider)?,
        ..defaults
    })
}
