//! A chip's peripherals, from its CMSIS-SVD file.
//!
//! Vendors' files break the schema in small ways: `svd-parser` refuses one in five of those that pyOCD ships. So only
//! the peripheral that is asked for is read, and only what reading its registers needs.

mod element;

use std::{fs, path::Path};

use roxmltree::{Document, ParsingOptions};

use self::element::{Element, number};
use crate::{Cause, Error, Result};

/// The largest of the vendors' files has 24 MB.
const MAX_FILE_BYTES: u64 = 128 << 20;
const MAX_XML_DEPTH: i64 = 200;
/// Of one peripheral's registers and clusters, with each element of an array.
const MAX_MEMBERS: usize = 65_536;
const MAX_CLUSTER_DEPTH: usize = 8;
const MAX_LISTED_NAMES: usize = 60;

/// Reading one of these usually takes a byte out of a FIFO or clears an interrupt, which many files do not say.
const DATA_NAMES: [&str; 17] = [
    "DR", "RDR", "RXD", "RXDR", "RBR", "RHR", "DATA", "RXDATA", "RX_DATA", "FIFO", "RXFIFO", "FIFORD", "UARTDR",
    "SSPDR", "RXDAT", "RXBUF", "IIR",
];

pub struct Svd(String);

#[derive(Debug)]
pub struct Register {
    /// Such as `UART0.CTRL`.
    pub name: String,
    pub address: u64,
    pub bits: u64,
    pub hazard: Option<Hazard>,
    pub fields: Vec<Field>,
}

/// Why a register is not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    ChangesWhenRead,
    /// Its name says so, and the file does not. It is read if it is asked for by name.
    HoldsData,
    WriteOnly,
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub lowest_bit: u64,
    pub bits: u64,
    pub meanings: Vec<(u64, String)>,
}

impl Svd {
    pub fn read(path: &Path) -> Result<Self> {
        let unusable = |why: &dyn std::fmt::Display| misconfigured(format!("cannot read {}: {why}", path.display()));
        let metadata = fs::metadata(path).map_err(|error| unusable(&error))?;
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            return Err(unusable(&"it is no regular file of up to 128 MB"));
        }
        let bytes = fs::read(path).map_err(|error| unusable(&error))?;
        Self::of(&bytes)
    }

    pub(crate) fn of(bytes: &[u8]) -> Result<Self> {
        let text = encoding_rs::UTF_8.decode(bytes).0.trim_start().to_owned();
        // The parser recurses, and a stack that overflows would end the server.
        let step = |tag: &str| match tag.split_once('>').map_or("", |(tag, _)| tag) {
            tag if tag.starts_with('/') => -1,
            tag => i64::from(!tag.starts_with(['!', '?']) && !tag.ends_with('/')),
        };
        let mut depths = text.split('<').skip(1).scan(0, |depth, tag| {
            *depth = (*depth + step(tag)).max(0);
            Some(*depth)
        });
        match depths.any(|depth| depth > MAX_XML_DEPTH) {
            true => Err(misconfigured("the SVD file is not well-formed XML: its elements are not closed".into())),
            false => Ok(Self(text)),
        }
    }

    /// Each peripheral's name and address.
    pub fn peripherals(&self) -> Result<Vec<(String, u64)>> {
        self.with_peripherals(|all| Ok(all.iter().map(|(name, address, _)| (name.clone(), *address)).collect()))
    }

    /// The registers that `name` stands for: a peripheral's, or those after its dot. Case does not matter.
    pub fn registers(&self, name: &str) -> Result<Vec<Register>> {
        let name = name.trim().replace("->", ".").to_uppercase();
        let own = name.split('.').next().unwrap_or_default();
        let mut registers = self.with_peripherals(|all| {
            let found = all.iter().find(|(known, ..)| known.eq_ignore_ascii_case(own));
            registers(found.ok_or_else(|| unknown("peripheral", own, all.iter().map(|(name, ..)| name.as_str())))?)
        })?;
        let is_meant = |register: &Register| {
            let rest = register.name.to_uppercase().strip_prefix(&name).map(|rest| rest.chars().next());
            matches!(rest, Some(None | Some('.' | '[')))
        };
        if !registers.iter().any(is_meant) {
            return Err(unknown("register", &name, registers.iter().map(|register| register.name.as_str())));
        }
        registers.retain(is_meant);
        for register in registers.iter_mut().filter(|register| register.name.eq_ignore_ascii_case(&name)) {
            register.hazard.take_if(|hazard| *hazard == Hazard::HoldsData);
        }
        Ok(registers)
    }

    /// The registers of the whole chip that change when they are read.
    pub fn changing_registers(&self) -> Result<Vec<Register>> {
        let changes = |register: &Register| register.hazard.is_some_and(|hazard| hazard != Hazard::WriteOnly);
        self.with_peripherals(|all| Ok(all.iter().flat_map(registers).flatten().filter(changes).collect()))
    }

    fn with_peripherals<T>(&self, look: impl FnOnce(&[(String, u64, Element)]) -> Result<T>) -> Result<T> {
        let document = Document::parse_with_options(&self.0, ParsingOptions::default())
            .map_err(|error| misconfigured(format!("the SVD file is not well-formed XML: {error}")))?;
        let device = Element::new(document.root_element());
        let instances = |peripheral: Element<'_, '_>| {
            let base = peripheral.number("baseAddress").unwrap_or_default();
            peripheral.instances().into_iter().map(move |(name, offset)| (name, base.wrapping_add(offset)))
        };
        let all = device.list("peripherals", "peripheral").into_iter();
        let all = Vec::from_iter(all.flat_map(|it| instances(it).map(move |(name, address)| (name, address, it))));
        if all.is_empty() { Err(misconfigured("the SVD file describes no peripheral".into())) } else { look(&all) }
    }
}

/// What a register takes over from the elements around it.
#[derive(Clone, Copy)]
struct Inherited<'a> {
    bits: u64,
    access: &'a str,
}

impl<'a> Inherited<'a> {
    fn within(self, element: Element<'a, '_>) -> Self {
        Self {
            bits: element.number("size").unwrap_or(self.bits),
            access: element.text("access").unwrap_or(self.access),
        }
    }
}

fn registers((name, address, peripheral): &(String, u64, Element)) -> Result<Vec<Register>> {
    let inherited = Inherited { bits: 32, access: "" }.within(peripheral.device()).within(*peripheral);
    let mut groups = vec![(peripheral.members("registers"), name.clone(), *address, inherited)];
    let (mut found, mut members) = (Vec::new(), 0);
    while let Some((group, prefix, base, outer)) = groups.pop() {
        for (member, (own, offset)) in
            group.into_iter().flat_map(|it| it.instances().into_iter().map(move |one| (it, one)))
        {
            members += 1;
            if members > MAX_MEMBERS {
                return Err(misconfigured(format!("the SVD file gives {name} more than {MAX_MEMBERS} registers")));
            }
            let (name, inherited) = (format!("{prefix}.{own}"), outer.within(member));
            let address = base.wrapping_add(member.number("addressOffset").unwrap_or_default()).wrapping_add(offset);
            if !member.is("cluster") {
                found.push(register(member, name, address, inherited));
            } else if name.matches('.').count() < MAX_CLUSTER_DEPTH {
                groups.push((member.cluster_members(), name, address, inherited));
            }
        }
    }
    // Several names may stand for one address, as a UART's RBR and DLL do.
    let changing = found.iter().filter(|it| it.hazard.is_some_and(|hazard| hazard != Hazard::WriteOnly));
    let bytes =
        changing.flat_map(|it| (0..it.bits.div_ceil(8)).map(move |at| (it.address.wrapping_add(at), it.hazard)));
    let hazards = std::collections::HashMap::<_, _>::from_iter(bytes);
    for register in found.iter_mut().filter(|it| it.hazard.is_none()) {
        let mut addresses = (0..register.bits.div_ceil(8)).map(|at| register.address.wrapping_add(at));
        register.hazard = addresses.find_map(|address| *hazards.get(&address)?);
    }
    found.sort_by_key(|register| register.address);
    Ok(found)
}

fn register(element: Element, name: String, address: u64, Inherited { bits, access }: Inherited) -> Register {
    let hazard = hazard(element, &name, access);
    let readable = element.list("fields", "field").into_iter().filter(|field| !is_write_only(field.text("access")));
    Register { name, address, bits: bits.clamp(1, 64), hazard, fields: readable.flat_map(fields).collect() }
}

fn is_write_only(access: Option<&str>) -> bool {
    access.is_some_and(|access| access.to_lowercase().starts_with("write"))
}

fn hazard(register: Element, name: &str, access: &str) -> Option<Hazard> {
    let has_action = |element: &Element| element.text("readAction").is_some();
    if has_action(&register) || register.list("fields", "field").iter().any(has_action) {
        Some(Hazard::ChangesWhenRead)
    } else if is_write_only(Some(access)) {
        Some(Hazard::WriteOnly)
    } else {
        // Nordic's `PSEL.RXD` only chooses a pin.
        let (_, own) = name.rsplit_once('.').filter(|(cluster, _)| !cluster.ends_with(".PSEL"))?;
        DATA_NAMES.iter().any(|known| known.eq_ignore_ascii_case(own)).then_some(Hazard::HoldsData)
    }
}

/// A field's bits are given in one of three ways.
fn fields(field: Element) -> Vec<Field> {
    let range = || {
        let (highest, lowest) = field.text("bitRange")?.trim_matches(['[', ']']).split_once(':')?;
        number(lowest).zip(number(highest))
    };
    let by_ends = field.number("lsb").zip(field.number("msb")).or_else(range);
    let by_ends = by_ends.map(|(one, other)| (one.min(other), one.abs_diff(other).saturating_add(1)));
    let by_width = field.number("bitOffset").map(|lowest| (lowest, field.number("bitWidth").unwrap_or(1)));
    let Some((lowest, bits @ 1..=64)) = by_width.or(by_ends) else { return Vec::new() };
    let meanings = field.meanings();
    let instance =
        |(name, offset)| Field { name, lowest_bit: lowest.saturating_add(offset), bits, meanings: meanings.clone() };
    field.instances().into_iter().map(instance).take_while(|field| field.lowest_bit < 64).collect()
}

fn misconfigured(message: String) -> Error {
    Error::new(Cause::Misconfigured, message).with_hint("The user can correct `debug.svd` in the config.")
}

fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let mut known = Vec::from_iter(known);
    let shared = |other: &str| other.to_uppercase().chars().zip(name.chars()).take_while(|(a, b)| a == b).count();
    known.sort_by_key(|other| std::cmp::Reverse(shared(other)));
    let more = if known.len() > MAX_LISTED_NAMES { " and more" } else { "" };
    known.truncate(MAX_LISTED_NAMES);
    Error::invalid(format!("the SVD file has no {kind} {name:.80}; it has {}{more}", known.join(", ")))
}

#[cfg(test)]
pub(crate) mod tests;
