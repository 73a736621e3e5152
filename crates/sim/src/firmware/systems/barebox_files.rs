//! barebox's files, and the commands that a transfer uses on them. Its folders are `/`, `/tmp` and a small
//! `/flash`, and the working directory is `/`.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::timeout;

use crate::firmware::console::Console;

const SOH: u8 = 0x01;
const STX: u8 = 0x02;
const EOT: u8 = 0x04;
const ACK: u8 = 0x06;
const NAK: u8 = 0x15;
const CAN: u8 = 0x18;
const BLOCK_TIME: Duration = Duration::from_secs(3);
const FLUSH_TIME: Duration = Duration::from_millis(250);
const MAX_RETRIES: u32 = 10;
const CANS_TO_ABORT: u32 = 7;

const FOLDERS: [&str; 3] = ["", "tmp", "flash"];
/// The largest file in `/flash`.
const FLASH_BYTES: usize = 1024;
const DEVICE: &str = "dev/mem";

#[derive(Default)]
pub struct Files(BTreeMap<String, Vec<u8>>);

enum Packet {
    Block(u8, Vec<u8>),
    End,
    Bad,
    Abort,
}

impl Files {
    /// What the command prints, and whether it succeeds. `None` if it is none of these.
    pub async fn run(&mut self, console: &mut Console<'_, '_>, words: &[&str]) -> Option<Result<String, String>> {
        let succeeds_if = |is_true: bool| if is_true { Ok(String::new()) } else { Err(String::new()) };
        Some(match *words {
            ["test", option, path] => {
                let (is_file, is_folder) = (self.0.contains_key(key(path)), FOLDERS.contains(&key(path)));
                succeeds_if(match option {
                    "-f" => is_file,
                    "-d" => is_folder,
                    _ => is_file || is_folder || key(path) == DEVICE,
                })
            }
            ["ls", "-R"] => Ok(self.0.keys().map(|path| format!("/{path}\n")).collect()),
            ["echo", "-n", "-o", path] => self.write(path, 0, &[], true),
            ["mw", "-b", "-d", path, offset, ref values @ ..] => {
                let bytes = Option::<Vec<u8>>::from_iter(values.iter().map(|value| Some(number(value)? as u8)))?;
                self.write(path, number(offset)?, &bytes, false)
            }
            ["cp", from, to] => self.read(from, &[]).and_then(|(_, bytes)| self.write(to, 0, &bytes, true)),
            ["rm", path] => self.0.remove(key(path)).map(|_| String::new()).ok_or_else(|| missing("remove", path)),
            ["md", "-b", "-s", path, area] => self.read(path, &[area]).map(|(start, bytes)| dump(start, &bytes)),
            ["crc32", "-f", path, ref area @ ..] => self.read(path, area).map(|(start, bytes)| {
                let last = ((start + bytes.len()) as u32).wrapping_sub(1);
                format!("CRC32 for {path} {start:#010x} ... {last:#010x} ==> {:#010x}\n", crc32(&bytes))
            }),
            ["loady"] => {
                console.say("## Ready for binary (ymodem) download at 115200 bps...\n").await;
                let received = self.receive(console).await;
                flush(console).await;
                console.say("\nxyModem - 0(SOH)/0(STX)/0(CAN) packets, 0 retries\n").await;
                received.map(|()| String::new()).ok_or("## Binary (ymodem) download aborted (-103)\n".into())
            }
            _ => return None,
        })
    }

    /// The start and the bytes of `START+SIZE`, or of the whole file.
    fn read(&self, path: &str, area: &[&str]) -> Result<(usize, Vec<u8>), String> {
        let file = self.0.get(key(path)).ok_or_else(|| missing("open", path))?;
        let area = area.first().and_then(|area| area.split_once('+'));
        let (start, size) = area.and_then(|(start, size)| number(start).zip(number(size))).unwrap_or((0, file.len()));
        Ok((start, file.iter().skip(start).take(size).copied().collect()))
    }

    fn write(&mut self, path: &str, offset: usize, bytes: &[u8], truncates: bool) -> Result<String, String> {
        if !FOLDERS.contains(&key(path).rsplit_once('/').unwrap_or_default().0) {
            return Err(missing("open", path));
        }
        let (file, end) = (self.0.entry(key(path).into()).or_default(), offset + bytes.len());
        file.resize(if truncates { end } else { end.max(file.len()) }, 0);
        file[offset..end].copy_from_slice(bytes);
        if key(path).starts_with("flash/") && end > FLASH_BYTES {
            file.truncate(FLASH_BYTES);
            return Err("write: No space left on device\n".into());
        }
        Ok(String::new())
    }

    /// Unlike U-Boot, it takes the name from the header, and asks again after that.
    async fn receive(&mut self, console: &mut Console<'_, '_>) -> Option<()> {
        let (mut file, mut cans, mut retries) = (None::<(String, usize)>, 0, 0);
        let (mut next, mut offset, mut answer) = (0_u8, 0, vec![b'C']);
        while retries <= MAX_RETRIES {
            for byte in answer {
                console.terminal.line.write(&[byte]).await;
            }
            retries += 1;
            let packet = timeout(BLOCK_TIME, read_packet(console, &mut cans)).await.unwrap_or(Packet::Bad);
            answer = match (packet, &file) {
                (Packet::Abort, _) => return None,
                (Packet::Block(_, header), None) => {
                    let header = String::from_utf8_lossy(&header);
                    let mut fields = header.split(['\0', ' ']);
                    let Some(name) = fields.next().filter(|name| !name.is_empty()) else {
                        console.terminal.line.write(&[ACK]).await;
                        return Some(());
                    };
                    (file, next, offset) = (Some((name.into(), number(fields.next()?)?)), 1, 0);
                    vec![ACK, b'C']
                }
                (Packet::Block(number, bytes), Some((name, length))) if number == next => {
                    let bytes = &bytes[..bytes.len().min(length - offset)];
                    self.write(name, offset, bytes, false).ok()?;
                    (next, offset, retries) = (next.wrapping_add(1), offset + bytes.len(), 0);
                    vec![ACK]
                }
                (Packet::Block(number, _), Some(_)) if number == next.wrapping_sub(1) => vec![ACK],
                (Packet::End, Some(_)) if offset > 0 => {
                    file = None;
                    vec![ACK, b'C']
                }
                _ => {
                    flush(console).await;
                    vec![if file.is_some() && offset > 0 { NAK } else { b'C' }]
                }
            };
        }
        None
    }
}

async fn read_packet(console: &mut Console<'_, '_>, cans: &mut u32) -> Packet {
    let length = loop {
        match console.terminal.key().await {
            SOH => break 128,
            STX => break 1024,
            EOT => return Packet::End,
            CAN if *cans + 1 == CANS_TO_ABORT => return Packet::Abort,
            key => *cans += u32::from(key == CAN),
        }
    };
    let mut bytes = Vec::new();
    while bytes.len() < length + 4 {
        bytes.push(console.terminal.key().await);
    }
    let is_whole = bytes[0] == !bytes[1] && crc16(&bytes[2..]) == 0;
    if is_whole { Packet::Block(bytes[0], bytes[2..2 + length].into()) } else { Packet::Bad }
}

async fn flush(console: &mut Console<'_, '_>) {
    console.sleep(FLUSH_TIME).await;
    console.terminal.discard_input();
}

fn key(path: &str) -> &str {
    path.strip_prefix("./").unwrap_or(path).trim_matches('/')
}

fn missing(verb: &str, path: &str) -> String {
    format!("could not {verb} {path}: No such file or directory\n")
}

fn number(text: &str) -> Option<usize> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| usize::from_str_radix(digits, 16)).ok()
}

fn dump(start: usize, bytes: &[u8]) -> String {
    let row = |(index, row): (usize, &[u8])| {
        let halves = row.chunks(8).map(|half| String::from_iter(half.iter().map(|byte| format!(" {byte:02x}"))));
        let shown = |byte: &u8| if (b' '..=b'~').contains(byte) { char::from(*byte) } else { '.' };
        let (cells, text) = (Vec::from_iter(halves).join(" "), String::from_iter(row.iter().map(shown)));
        format!("{:08x}:{cells:52}{text}\n", start + 16 * index)
    };
    bytes.chunks(16).enumerate().map(row).collect()
}

fn crc32(bytes: &[u8]) -> u32 {
    let step = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
    !bytes.iter().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), step))
}

fn crc16(bytes: &[u8]) -> u16 {
    let step = |crc: u16, _| (crc << 1) ^ ((crc >> 15) * 0x1021);
    bytes.iter().fold(0, |crc, byte| (0..8).fold(crc ^ (u16::from(*byte) << 8), step))
}
