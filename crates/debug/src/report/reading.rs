//! What has been read from a target, besides a stop.

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::{Frame, fit::shorten};

const ROW_BYTES: usize = 16;
const VALUE_CHARS: usize = 4000;
/// A listing that would be longer names only the fields that are set.
const LISTING_CHARS: usize = 5000;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Reading {
    /// Each thread, with its innermost frames.
    pub threads: Option<Vec<Thread>>,
    /// The expression's value, as gdb prints it.
    pub value: Option<String>,
    /// The bytes at the address.
    pub memory: Option<Memory>,
    /// A peripheral's registers and their fields. One that was not read has `skipped` in place of `value`.
    pub registers: Option<Vec<RegisterValue>>,
    /// The SVD file's peripherals, if none was named.
    pub peripherals: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Thread {
    pub id: u64,
    pub name: String,
    pub current: bool,
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Memory {
    pub address: String,
    /// Two digits a byte, and `??` for one that was not read.
    pub hex: String,
    #[serde(skip)]
    rows: Vec<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RegisterValue {
    pub name: String,
    pub address: String,
    pub value: Option<String>,
    pub skipped: Option<&'static str>,
    pub fields: Vec<FieldValue>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FieldValue {
    pub name: String,
    pub value: u64,
    pub meaning: Option<String>,
}

impl Memory {
    pub fn new(address: u64, bytes: &[Option<u8>]) -> Self {
        let digits = |byte: &Option<u8>| byte.map_or("??".into(), |byte| format!("{byte:02x}"));
        let letter = |byte: &Option<u8>| byte.filter(|byte| (b' '..=b'~').contains(byte)).map_or('.', char::from);
        let row = |(bytes, at): (&[Option<u8>], u64)| {
            let (digits, text) =
                (Vec::from_iter(bytes.iter().map(digits)).join(" "), String::from_iter(bytes.iter().map(letter)));
            format!("{:#010x}  {digits:47}  {text}", address.wrapping_add(at))
        };
        let rows = bytes.chunks(ROW_BYTES).zip((0..).step_by(ROW_BYTES)).map(row).collect();
        Self { address: format!("{address:#010x}"), hex: bytes.iter().map(digits).collect(), rows }
    }
}

impl Reading {
    /// Every field that holds the board's own text.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let threads = self.threads.iter_mut().flatten();
        let threads = threads.flat_map(|it| it.frames.iter_mut().flat_map(Frame::texts).chain([&mut it.name]));
        threads.chain(&mut self.value)
    }

    pub fn fit(&mut self) {
        self.texts().for_each(|text| shorten(text, VALUE_CHARS));
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.threads.iter().flatten().map(Thread::line));
        lines.extend(self.value.iter().map(|value| format!("value: {value}")));
        lines.extend(self.memory.iter().flat_map(|memory| memory.rows.clone()));
        lines.extend(self.peripherals.iter().map(|names| format!("peripherals: {}", names.join(", "))));
        let registers = |shows_zeros| Vec::from_iter(self.registers.iter().flatten().map(|it| it.line(shows_zeros)));
        match registers(true) {
            all if all.iter().map(String::len).sum::<usize>() <= LISTING_CHARS => lines.extend(all),
            _ => lines.extend(["(fields that are 0 are left out)".into()].into_iter().chain(registers(false))),
        }
        lines
    }
}

impl Thread {
    fn line(&self) -> String {
        let (frames, current) =
            (Vec::from_iter(self.frames.iter().map(Frame::brief)), if self.current { ", current" } else { "" });
        format!("thread {} ({:.100}{current}): {}", self.id, self.name, frames.join(" < "))
    }
}

impl RegisterValue {
    fn line(&self, shows_zeros: bool) -> String {
        let field = |FieldValue { name, value, meaning }: &FieldValue| {
            let value = if *value < 10 { value.to_string() } else { format!("{value:#x}") };
            format!(" {name}={value}{}", meaning.as_ref().map(|meaning| format!("({meaning})")).unwrap_or_default())
        };
        let fields = String::from_iter(self.fields.iter().filter(|it| shows_zeros || it.value != 0).map(field));
        match &self.value {
            Some(value) => format!("{} at {} = {value}{fields}", self.name, self.address),
            None => format!("{} at {} is not read: {}", self.name, self.address, self.skipped.unwrap_or_default()),
        }
    }
}
