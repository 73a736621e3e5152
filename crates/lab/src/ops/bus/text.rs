//! What a bus has answered, as lines of text.

use boardhand_api::text::{columns, list, section, word};
use boardhand_bus::{Answer, Bus, Data, Kind, Unsupported, can::Frame, gpio::Line, pwm::Channel};

/// Up to this many bytes, data has blanks and text beside it. More would not fit a reply that way.
const ROOMY_BYTES: usize = 1024;

pub(super) fn lines(answer: &Answer) -> Vec<String> {
    let settings = answer.settings.unwrap_or_default();
    let facts = [
        answer.name.clone(),
        answer.address.as_ref().map(|address| format!("address {address}")),
        answer.register.as_ref().map(|register| format!("register {register}")),
        settings.mode.map(|mode| format!("mode {mode}")),
        settings.speed_hz.map(|speed| format!("{speed} Hz")),
        settings.bits.map(|bits| format!("{bits} bits")),
        answer.written_bytes.map(|count| format!("bytes written: {count}")),
        answer.edge.map(|edge| format!("{} edge", word(edge))),
    ];
    let facts = Some(list(facts)).filter(|facts| !facts.is_empty());
    let devices = section("devices", &answer.devices, |device| {
        columns([Some(device.address.as_str()), device.in_use.then_some("in use by a driver")])
    });
    [
        Vec::from_iter(facts),
        section("buses", &answer.buses, bus),
        section("unsupported", &answer.unsupported.clone().filter(|list| !list.is_empty()), unsupported),
        devices,
        answer.data.as_ref().map(|bytes| data(answer, bytes)).unwrap_or_default(),
        section("lines", &answer.lines, line),
        section("channels", &answer.channels, channel),
        section("frames", &answer.frames, frame),
    ]
    .concat()
}

fn bus(bus: &Bus) -> String {
    let count = bus.count.map(|count| format!("{count} {}", if bus.kind == Kind::Pwm { "channels" } else { "lines" }));
    let facts = list([bus.label.clone(), count].into_iter().chain(bus.features.iter().cloned().map(Some)));
    let actions = (!bus.actions.is_empty()).then(|| format!("can {}", bus.actions.join(", ")));
    columns([Some(word(bus.kind).as_str()), Some(&bus.name), Some(&facts), actions.as_deref()])
}

fn unsupported(Unsupported { kind, name, actions, reason }: &Unsupported) -> String {
    format!("{} {}: {reason}", name.clone().unwrap_or(word(kind)), actions.join(", "))
}

/// Rows start with their register, or else with their offset.
fn data(answer: &Answer, Data(bytes): &Data) -> Vec<String> {
    let is_readable = |at: usize| !answer.unreadable.as_ref().is_some_and(|offsets| offsets.contains(&at));
    let cells =
        bytes.iter().enumerate().map(|(at, byte)| if is_readable(at) { format!("{byte:02x}") } else { "XX".into() });
    let cells: Vec<_> = cells.collect();
    if bytes.len() <= 16 {
        return vec![format!("data: {}", cells.join(" "))];
    }
    let first = answer.register.as_ref().and_then(|it| usize::from_str_radix(it.strip_prefix("0x")?, 16).ok());
    let width = if bytes.len() <= ROOMY_BYTES { 16 } else { 64 };
    let rows = cells.chunks(width).zip(bytes.chunks(width)).enumerate().map(|(row, (cells, bytes))| {
        let text = bytes.iter().map(|&byte| if (b' '..=b'~').contains(&byte) { char::from(byte) } else { '.' });
        let body =
            if width == 16 { format!("{:47}  {}", cells.join(" "), String::from_iter(text)) } else { cells.concat() };
        format!("  {:04x}: {body}", first.unwrap_or(0) + row * width)
    });
    ["data:".to_owned()].into_iter().chain(rows).collect()
}

fn line(line: &Line) -> String {
    let state = list([
        line.direction.map(word),
        line.value.map(|value| format!("value {value}")),
        line.held.then(|| "held by boardhand".into()),
        line.consumer.as_ref().map(|consumer| format!("used by {consumer}")),
    ]);
    columns([Some(format!("{} {}", line.chip, line.offset).as_str()), line.name.as_deref(), Some(&state)])
}

fn channel(channel: &Channel) -> String {
    let state = list([
        (!channel.exported).then(|| "not exported, so its state is unknown".into()),
        channel.enabled.map(|enabled| if enabled { "enabled" } else { "disabled" }.into()),
        channel.period_ns.map(|period| format!("period {period} ns")),
        channel.duty_ns.map(|duty| format!("duty {duty} ns")),
        (channel.inverted == Some(true)).then(|| "inverted".into()),
    ]);
    format!("{} {}  {state}", channel.chip, channel.channel)
}

fn frame(frame: &Frame) -> String {
    let time = frame.timestamp.map(|time| format!("{time:.6}"));
    let flags = list([
        frame.extended.then(|| "extended".into()),
        frame.fd.then(|| "fd".into()),
        frame.brs.then(|| "brs".into()),
        frame.remote_length.map(|length| format!("remote, asks for {length} bytes")),
    ]);
    let data = frame.data.0.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ");
    columns([time.as_deref(), Some(&String::from(frame.id)), Some(&flags), Some(&data)])
}
