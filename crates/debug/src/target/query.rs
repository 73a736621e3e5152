//! Answering one question about a halted target.

use super::{
    Target, View,
    describe::{describe, enter_process_stack},
    doubts::add_doubts,
};
use crate::{
    Error, Expression, Result,
    gdb::{BRIEF_VALUES, Gdb, Value, WHOLE_VALUES},
    read::{
        cortex_m::{CortexM, allow_peripherals, forbid_peripherals},
        data,
        process_stack::hidden_entry,
        stack,
    },
    report::{Reading, Stop},
    svd::Register,
};

pub enum Query {
    Where,
    Threads,
    Value(Expression),
    /// The bytes of `spared` are left alone.
    Memory {
        address: Expression,
        length: usize,
        spared: Vec<Register>,
    },
    Registers(Vec<Register>),
}

#[derive(Default)]
pub struct Findings {
    pub stop: Option<Stop>,
    pub reading: Reading,
    /// An address, and the bytes there that were read.
    pub memory: Option<(u64, Vec<Option<u8>>)>,
    pub notes: Vec<String>,
}

/// `event` is why the target has stopped, if it was not halted for this.
pub(crate) async fn answer(target: &mut Target, query: &Query, view: View, event: Option<&Value>) -> Result<Findings> {
    let (threads, more) = stack::threads(&mut target.gdb).await?;
    let current = threads.iter().find(|thread| thread.current).map(|thread| thread.id);
    if let Some(id) = view.thread {
        target.gdb.run(&format!("-thread-select {id}")).await?;
    }
    let view = View { thread: view.thread.filter(|id| Some(*id) != current), ..view };
    let mut findings = Findings::default();
    let result = match query {
        Query::Where => describe(target, event, view).await.map(|stop| findings.stop = Some(stop)),
        Query::Threads => {
            findings.notes.extend((more > 0).then(|| format!("{more} more threads are left out.")));
            stack::add_innermost_frames(&mut target.gdb, findings.reading.threads.insert(threads)).await
        }
        Query::Registers(registers) => {
            for register in registers {
                findings
                    .reading
                    .registers
                    .get_or_insert_default()
                    .push(data::register(&mut target.gdb, register).await);
            }
            Ok(())
        }
        Query::Value(_) | Query::Memory { .. } => in_frame(target, query, view.frame, &mut findings).await,
    };
    if let Some(id) = current {
        target.gdb.run(&format!("-thread-select {id}")).await?;
    }
    result.map_err(|error| target.explain(error))?;
    if !matches!(query, Query::Where | Query::Registers(_)) {
        let mut doubts = Stop::default();
        add_doubts(target, &mut doubts).await?;
        findings.notes.extend(doubts.notes);
    }
    Ok(findings)
}

/// Reads in `frame`, or else in the first that knows the expression's names.
async fn in_frame(target: &mut Target, query: &Query, frame: Option<u32>, findings: &mut Findings) -> Result<()> {
    let core = CortexM::read(&mut target.gdb).await?;
    let (entry, wanted) = (hidden_entry(&mut target.gdb, core).await?, data::levels(frame));
    let known = entry.as_ref().map_or(u32::MAX, |entry| entry.levels.start);
    let mut result = read(&mut target.gdb, query, wanted.start..wanted.end.min(known), findings).await;
    if let Some(entry) = entry.filter(|_| result.is_err() && wanted.end > known)
        && let Some(view) = enter_process_stack(target, &entry).await?
    {
        let levels = wanted.start.max(known) - view.shift..wanted.end - view.shift;
        result = read(&mut target.gdb, query, levels, findings).await.map(|level| level + view.shift);
        view.leave(&mut target.gdb).await?;
    }
    let level = result?;
    findings.notes.extend((level != wanted.start).then(|| format!("This is as frame {level} sees it.")));
    Ok(())
}

/// Returns the level in which it has read.
async fn read(gdb: &mut Gdb, query: &Query, levels: std::ops::Range<u32>, findings: &mut Findings) -> Result<u32> {
    match query {
        Query::Value(expression) => {
            gdb.prefer_all(&WHOLE_VALUES).await;
            let value = data::evaluate(gdb, expression.as_str(), levels).await;
            gdb.prefer_all(&BRIEF_VALUES).await;
            let (value, level) = value?;
            let is_register =
                expression.as_str().strip_prefix('$').is_some_and(|it| it.chars().all(char::is_alphanumeric));
            findings.reading.value = Some(match value.parse::<i64>() {
                // gdb takes an unknown register for a variable of its own.
                _ if is_register && value == "void" => {
                    return Err(Error::invalid(format!("the server gives no register {}", expression.as_str())));
                }
                Ok(number @ 10..) if is_register => format!("{number} ({number:#x})"),
                Ok(number @ ..0) if is_register && i32::try_from(number).is_ok() => {
                    format!("{number} ({:#x})", number as u32)
                }
                _ => value,
            });
            Ok(level)
        }
        Query::Memory { address, length, spared } => {
            let core = CortexM::read(gdb).await?;
            forbid_peripherals(gdb, core).await?;
            let found = data::address(gdb, address, levels.clone()).await;
            allow_peripherals(gdb, core).await?;
            let (start, is_number) = found?;
            let name = address.as_str();
            findings.notes.extend(
                is_number.then(|| format!("This is where the value of {name} points. Its own bytes are at &{name}.")),
            );
            let bytes = data::memory(gdb, start, *length, spared).await;
            let is_near = |register: &&Register| register.address.wrapping_sub(start) < *length as u64;
            let names = Vec::from_iter(spared.iter().filter(is_near).map(|register| register.name.as_str())).join(", ");
            if !names.is_empty() {
                findings.notes.push(format!("Not read, since reading may change them: {names:.300}."));
            } else if bytes.iter().all(Option::is_none) {
                return Err(Error::invalid(format!("the memory at {start:#010x} cannot be read")));
            }
            findings.memory = Some((start, bytes));
            Ok(levels.start)
        }
        _ => Ok(levels.start),
    }
}
