//! embedded-mcp-toolkit's variables, device files and defaults.

use std::path::PathBuf;

use boardhand_config::extension::{Field, ReadBoard, Reader, Result, adb_serial, flag};
use boardhand_config::{Board, Environment, Secret};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

/// The toolkit's device when nothing names one.
pub(super) const DEFAULT_DEVICE: &str = "board-a";

/// The toolkit's log is in Beijing time, wherever it is written.
pub fn log_time() -> DateTime {
    Offset::constant(8).to_datetime(Timestamp::now())
}

/// The log file of a run that starts now, if one is wanted.
pub(super) fn log_file(environment: &Environment) -> Option<PathBuf> {
    let is_wanted = flag(environment.variable("LOG_SAVE")?) == Ok(true);
    let folder = environment.cwd.join(environment.nonempty_variable("LOG_DIR").unwrap_or("log"));
    is_wanted.then(|| folder.join(log_time().strftime("%Y-%m-%d_%H-%M-%S.log").to_string()))
}

pub(super) fn named_file(environment: &Environment) -> Option<PathBuf> {
    environment.nonempty_variable("BOARD_CONFIG_PATH").map(|path| environment.cwd.join(path))
}

pub(super) fn transcripts(reader: &Reader) -> Result<Option<PathBuf>> {
    let field = Field::variable("SAVE2FILE_PATH", reader);
    if field.text()?.is_some_and(|text| text.trim().eq_ignore_ascii_case("none")) { Ok(None) } else { field.path() }
}

pub(super) fn has_link_variable(environment: &Environment) -> bool {
    ["SERIAL_PORT", "BOARD_HOST"].iter().any(|name| environment.nonempty_variable(name).is_some())
}

pub(super) fn adjust(field: Field) -> Field {
    let variable = match field.generic_key.as_str() {
        "default" => "DEVICE",
        "devices.*.serial.port" => "SERIAL_PORT",
        "devices.*.serial.baudRate" => "SERIAL_BAUDRATE",
        "devices.*.ssh.host" => "BOARD_HOST",
        "devices.*.ssh.port" => "BOARD_PORT",
        "devices.*.ssh.username" => "BOARD_USERNAME",
        "devices.*.ssh.password" => "BOARD_PASSWORD",
        "devices.*.adb.serialNo" if field.reader.is_foreign() => return prefixed_serial(field),
        _ => return field,
    };
    field.overridden_by(variable)
}

/// The toolkit ignores a serial without its prefix. An invalid one is left for the reader to refuse.
fn prefixed_serial(field: Field) -> Field {
    let Ok(Some(text)) = field.text().map(|text| text.map(str::trim)) else { return field };
    if text.starts_with("sn_") || ["none", "auto"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return field;
    }
    field.warn("has no sn_ before it, so it means the only attached device");
    if adb_serial(text).is_ok() { field.replaced_by("auto") } else { field }
}

/// Each file describes one device. A broken file loses only that device.
pub(super) fn add_device_files(boards: &mut Vec<Board>, devices: &Field, read: &ReadBoard) {
    for (name, path, field) in devices.included_files() {
        let board = if boards.iter().any(|board| board.name == name) {
            Err(format!("{}: another file describes {name} already", path.display()))
        } else {
            field.and_then(|field| read(name, field).map_err(|error| error.to_string()))
        };
        match board {
            Ok(board) => boards.push(board),
            Err(error) => devices.reader.warn(format!("{error}; the file is left out")),
        }
    }
}

/// Adds the default device if the file does not have it, so that variables alone can describe it.
pub(super) fn add_default_device(
    boards: &mut Vec<Board>,
    devices: &Field,
    default: &Field,
    read: &ReadBoard,
) -> Result<()> {
    let name = default.text()?.map(str::trim).or(boards.is_empty().then_some(DEFAULT_DEVICE));
    if let Some(name) = name.filter(|name| !boards.iter().any(|board| board.name.eq_ignore_ascii_case(name))) {
        boards.push(read(name, devices.unset_entry(name))?);
    }
    Ok(())
}

pub(super) fn add_ssh_defaults(board: &mut Board) {
    let Some(login) = board.ssh.as_mut().map(|ssh| &mut ssh.login) else { return };
    login.port.get_or_insert(22);
    login.username.get_or_insert("root".into());
    if login.private_key.is_none() {
        login.password.get_or_insert(Secret::literal("root"));
    }
}
