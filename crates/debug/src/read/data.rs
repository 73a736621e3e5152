//! Expressions, memory and peripherals.

use std::ops::Range;

use crate::{
    Error, Expression, Result,
    expression::{check, refusal},
    gdb::{Gdb, mi, quote},
    report::{FieldValue, RegisterValue},
    svd::{Field, Hazard, Register},
};

/// Frames that are searched for a name, since a halted target is mostly inside some callee.
const SEARCHED_LEVELS: u32 = 24;

/// The value in the first of `levels` that knows its names, with that level. gdb is kept from writing meanwhile.
pub(crate) async fn evaluate(gdb: &mut Gdb, expression: &str, levels: Range<u32>) -> Result<(String, u32)> {
    in_scope(gdb, &format!("-data-evaluate-expression {}", quote(expression)), expression, levels)
        .await
        .map(|(result, level)| (result.text("value").unwrap_or_default().into(), level))
}

/// One frame's level, or else all that are searched.
pub(crate) fn levels(frame: Option<u32>) -> Range<u32> {
    frame.map_or(0..SEARCHED_LEVELS, |level| level..level.saturating_add(1))
}

/// Fails if a macro of the selected frame makes `expression` do more than read.
async fn check_macros(gdb: &mut Gdb, expression: &str) -> Result<()> {
    let said = gdb.console(&format!("macro expand {expression}")).await.unwrap_or_default();
    said.strip_prefix("expands to: ").map_or(Ok(()), |expanded| check("a macro in it", expanded))
}

/// Runs a command that holds a caller's `expression`, as [`evaluate`] does.
pub(crate) async fn in_scope(
    gdb: &mut Gdb,
    command: &str,
    expression: &str,
    levels: Range<u32>,
) -> Result<(mi::Value, u32)> {
    gdb.run("-gdb-set may-write-memory off").await?;
    let mut result = Err(Error::invalid(format!("there is no frame {}", levels.start)));
    for level in levels.clone() {
        if gdb.run(&format!("-stack-select-frame {level}")).await.is_err() {
            break;
        }
        let attempt = match check_macros(gdb, expression).await {
            Ok(()) => gdb.run(command).await,
            Err(error) => Err(error),
        };
        let is_unknown = attempt.as_ref().is_err_and(|error| error.message.starts_with("No symbol"));
        if !is_unknown || level == levels.start {
            result = attempt.map(|result| (result, level));
        }
        if !is_unknown {
            break;
        }
    }
    gdb.run("-stack-select-frame 0").await?;
    gdb.run("-gdb-set may-write-memory on").await?;
    result.map_err(|error| match error.message.as_str() {
        said if said.contains("may-call-functions") => refusal("it calls a function"),
        said if said.contains("Writing to memory is not allowed") => refusal("it writes to memory"),
        _ => error,
    })
}

/// Where a pointer or a number points, or where anything else is. The flag says that it was a plain number's value.
pub(crate) async fn address(gdb: &mut Gdb, expression: &Expression, levels: Range<u32>) -> Result<(u64, bool)> {
    let text = expression.as_str();
    let (value, level) = evaluate(gdb, text, levels).await?;
    let first = value.split(' ').next().unwrap_or_default();
    // A register of 32 bits may be signed.
    if let Some(address) = mi::number(first).or(first.parse::<i32>().ok().map(|signed| u64::from(signed as u32))) {
        return Ok((address, !first.starts_with("0x") && text.starts_with(|it: char| it.is_alphabetic() || it == '_')));
    }
    Ok((address_of(gdb, text, level).await?, false))
}

pub(crate) async fn address_of(gdb: &mut Gdb, text: &str, level: u32) -> Result<u64> {
    let (pointer, _) = evaluate(gdb, &format!("&({text})"), level..level + 1).await?;
    let address = pointer.split(' ').filter(|word| word.starts_with("0x")).find_map(mi::number);
    address.ok_or_else(|| Error::invalid(format!("`{text}` has no address")))
}

/// The bytes that can be read, without those of `spared`.
pub(crate) async fn memory(gdb: &mut Gdb, address: u64, length: usize, spared: &[Register]) -> Vec<Option<u8>> {
    let is_spared = |at: usize| {
        spared.iter().any(|it| address.wrapping_add(at as u64).wrapping_sub(it.address) < it.bits.div_ceil(8))
    };
    let mut bytes = Vec::new();
    for run in Vec::from_iter((0..length).map(is_spared)).chunk_by(|one, other| one == other) {
        let start = address.wrapping_add(bytes.len() as u64);
        bytes.extend(if run[0] { vec![None; run.len()] } else { gdb.memory(start, run.len()).await });
    }
    bytes
}

pub(crate) async fn register(
    gdb: &mut Gdb,
    Register { name, address, bits, hazard, fields }: &Register,
) -> RegisterValue {
    let value = match hazard {
        None => {
            gdb.word(*address, *bits).await.ok_or("the target has refused, as it may while the peripheral has no clock")
        }
        Some(Hazard::ChangesWhenRead) => Err("reading changes it"),
        Some(Hazard::HoldsData) => Err("reading may change it; name it to read it"),
        Some(Hazard::WriteOnly) => Err("it is write-only"),
    };
    let field = |Field { name, lowest_bit, bits, meanings }: &Field| {
        let value = value.ok()? >> lowest_bit & u64::MAX >> (64 - bits);
        let meaning = meanings.iter().find(|(known, _)| *known == value).map(|(_, meaning)| meaning.clone());
        Some(FieldValue { name: name.clone(), value, meaning })
    };
    RegisterValue {
        name: name.clone(),
        address: format!("{address:#010x}"),
        value: value.ok().map(|value| format!("{value:#0width$x}", width = 2 + bits.div_ceil(4) as usize)),
        skipped: value.err(),
        fields: fields.iter().filter_map(field).collect(),
    }
}
