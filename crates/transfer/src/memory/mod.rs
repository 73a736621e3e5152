//! A file to or from U-Boot's memory, checked with its `crc32`.

mod network;

use boardhand_dialect::{CommandOutput, CommandSet, Conversation};
use boardhand_session::{Cause, Direction, Failure, Method};

use self::network::load_by_tftp;
use crate::{
    FileRequest,
    bootloader::{NO_COMMAND, TRIES, exchange_with_bootloader, has_crc, lacks, read_dump},
    command::run_step,
    failed,
    hash::Hash,
    local,
    progress::{begin_method, may_fall_back, report, report_verified},
    protocol::{Source, xmodem},
};

pub(crate) async fn copy_memory(c: &mut Conversation, request: &mut FileRequest) -> Result<(), Failure> {
    let remote = request.remote.clone();
    let (address, length) = remote.split_once('+').map_or((&*remote, None), |(start, length)| (start, Some(length)));
    let (form, length) = match request.direction {
        Direction::Push => ("an address, such as 0x80000000 or $loadaddr", length.is_none().then_some(None)),
        Direction::Pull => ("ADDRESS+LENGTH in hex, such as 0x80000000+0x1000", length.and_then(hex).map(Some)),
    };
    let invalid = || Failure::new(Cause::InvalidCommand, format!("in U-Boot `remote` is {form}, not `{remote}`"));
    let length = length.ok_or_else(invalid)?;
    let address = resolve_address(c, address.trim()).await?.ok_or_else(invalid)?;
    match length {
        None => load(c, request, address).await,
        Some(length) if address.checked_add(length).is_some() => dump_memory(c, request, address, length).await,
        Some(_) => Err(invalid()),
    }
}

/// A number, or a variable that holds one. So only a number is ever typed as an address.
async fn resolve_address(c: &mut Conversation, text: &str) -> Result<Option<u64>, Failure> {
    let name = text.trim_start_matches('$').trim_start_matches('{').trim_end_matches('}');
    let is_name =
        name.starts_with(char::is_alphabetic) && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    if hex(text).is_some() || !is_name {
        return Ok(hex(text));
    }
    Ok(variable(&run_step(c, CommandSet::Uboot, &format!("printenv {name}")).await?, name).and_then(hex))
}

async fn load(c: &mut Conversation, request: &FileRequest, address: u64) -> Result<(), Failure> {
    let methods = request.choose(&[Method::Tftp, Method::Ymodem, Method::Xmodem], "into U-Boot")?;
    let length = local::length(&request.local.file)?;
    if length == 0 {
        return Err(Failure::new(Cause::InvalidCommand, "the file is empty, so there is nothing to load"));
    }
    report(c, |progress| (progress.remote, progress.total_bytes) = (format!("{address:#x}"), Some(length)));
    let sum = local::sum(&request.local.file, Hash::Crc32).await?;
    for &method in &methods {
        begin_method(c, method)?;
        let loaded = match method {
            Method::Tftp => load_by_tftp(c, request, address).await,
            _ => load_by_modem(c, request, address, method).await,
        };
        match loaded {
            Err(failure) if methods.last() != Some(&method) && may_fall_back(c, method, &failure) => {}
            loaded => {
                loaded?;
                break;
            }
        }
    }
    check_memory(c, address, length, &sum).await?;
    // XMODEM knows no length, and scripts go by this.
    run_step(c, CommandSet::Uboot, &format!("setenv filesize {length:x}")).await.map(drop)
}

async fn load_by_modem(
    c: &mut Conversation,
    request: &FileRequest,
    address: u64,
    method: Method,
) -> Result<(), Failure> {
    let name = if method == Method::Ymodem { "loady" } else { "loadx" };
    let source = Source::new(local::rewound(&request.local.file)?).map_err(local::failed)?;
    let mut sender = xmodem::Sender::new(source, method == Method::Ymodem);
    match exchange_with_bootloader(c, CommandSet::Uboot, &format!("{name} {address:#x}"), &mut sender, request, 0).await
    {
        Err(failure) if failure.message.contains(&format!("{NO_COMMAND} '{name}'")) => {
            Err(lacks(CommandSet::Uboot, name))
        }
        result => result.map(drop),
    }
}

async fn check_memory(c: &mut Conversation, address: u64, length: u64, sum: &str) -> Result<(), Failure> {
    for _ in 0..TRIES {
        let output = run_step(c, CommandSet::Uboot, &format!("crc32 {address:#x} {length:#x}")).await?;
        if output.mentions(NO_COMMAND) {
            let note = "This U-Boot has no crc32, so only each block was checked, on its way.";
            report(c, |progress| progress.notes.push(note.into()));
            report_verified(c, length, None);
            return Ok(());
        } else if has_crc(&output, sum) {
            report_verified(c, length, Some(Hash::Crc32.label(sum)));
            return Ok(());
        }
    }
    Err(failed(format!("the memory at {address:#x} does not have the file's CRC; is all of it free RAM?")))
}

async fn dump_memory(
    c: &mut Conversation,
    request: &mut FileRequest,
    address: u64,
    length: u64,
) -> Result<(), Failure> {
    begin_method(c, request.choose(&[Method::Console], "out of U-Boot")?[0])?;
    let command = |offset, count| format!("md.b {0:#x} {count:#x}; crc32 {0:#x} {count:#x}", address + offset);
    read_dump(c, request, CommandSet::Uboot, length, command).await?;
    let sum = local::sum(&request.local.file, Hash::Crc32).await?;
    request.local.complete(0o644).await?;
    report_verified(c, length, Some(Hash::Crc32.label(&sum)));
    Ok(())
}

/// As U-Boot reads a number.
fn hex(text: &str) -> Option<u64> {
    let digits = text.trim().to_ascii_lowercase();
    u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(&digits), 16).ok()
}

/// From what `printenv` has printed.
fn variable<'a>(output: &'a CommandOutput, name: &str) -> Option<&'a str> {
    output.lines.iter().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.trim()))
}
