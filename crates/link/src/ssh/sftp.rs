//! As much of SFTP version 3 (draft-ietf-secsh-filexfer-02) as one file's bytes need.

use std::{
    collections::HashMap,
    io::{self, SeekFrom},
    ops::Range,
};

use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt, AsyncSeekExt, AsyncWrite, AsyncWriteExt, BufReader},
};

const INIT: u8 = 1;
const VERSION: u8 = 2;
const OPEN: u8 = 3;
const CLOSE: u8 = 4;
const READ: u8 = 5;
const WRITE: u8 = 6;
const STATUS: u8 = 101;
const HANDLE: u8 = 102;
const DATA: u8 = 103;

const FOR_READING: u32 = 0x01;
/// Write, create and truncate.
const FOR_WRITING: u32 = 0x02 | 0x08 | 0x10;
const HAS_PERMISSIONS: u32 = 0x04;
const STATUS_OK: u32 = 0;
const STATUS_EOF: u32 = 1;

/// What every server has to take in one request.
const BLOCK: usize = 32 * 1024;
const MAX_PACKET: usize = 256 * 1024;
/// Requests that go out before the first is answered, so that a round trip is not paid for each.
const AHEAD: usize = 32;

pub struct Sftp<S> {
    stream: BufReader<S>,
    last_id: u32,
}

enum Answer {
    Ok,
    Eof,
    /// A handle, or a file's data.
    Bytes(Vec<u8>),
}

impl<S: AsyncRead + AsyncWrite + Unpin> Sftp<S> {
    pub async fn start(stream: S) -> io::Result<Self> {
        let mut sftp = Self { stream: BufReader::new(stream), last_id: 0 };
        sftp.stream.write_all(&string(&[INIT, 0, 0, 0, 3])).await?;
        if sftp.packet().await?.starts_with(&[VERSION]) { Ok(sftp) } else { Err(garbled()) }
    }

    pub async fn upload(mut self, local: File, path: &str, progress: &(dyn Fn(u64) + Sync)) -> io::Result<()> {
        let handle = self.open(path, &[FOR_WRITING, HAS_PERMISSIONS, 0o600]).await?;
        let (mut local, mut block) = (BufReader::with_capacity(8 * BLOCK, local), vec![0; BLOCK]);
        let (mut awaited, mut sent, mut written) = (HashMap::new(), 0_u64, 0);
        loop {
            while awaited.len() < AHEAD
                && let count @ 1.. = local.read(&mut block).await?
            {
                let id = self.ask(WRITE, &[&handle, &sent.to_be_bytes(), &string(&block[..count])]).await?;
                awaited.insert(id, count as u64);
                sent += count as u64;
            }
            if awaited.is_empty() {
                return self.close(&handle).await;
            }
            written += awaited.remove(&self.answer().await?.0).ok_or_else(garbled)?;
            progress(written);
        }
    }

    pub async fn download(mut self, path: &str, mut local: File, progress: &(dyn Fn(u64) + Sync)) -> io::Result<()> {
        let handle = self.open(path, &[FOR_READING, 0]).await?;
        let (mut awaited, mut asked, mut has_end) = (HashMap::new(), 0, false);
        let (mut position, mut received) = (0, 0);
        loop {
            while awaited.len() < AHEAD && !has_end {
                let range = asked..asked + BLOCK as u64;
                asked = range.end;
                awaited.insert(self.read(&handle, &range).await?, range);
            }
            if awaited.is_empty() {
                local.flush().await?;
                return self.close(&handle).await;
            }
            let (id, answer) = self.answer().await?;
            let range = awaited.remove(&id).ok_or_else(garbled)?;
            let data = match answer {
                Answer::Bytes(data) if !data.is_empty() => data,
                _ => {
                    has_end = true;
                    continue;
                }
            };
            // Answers may come in any order, and hold less than was asked for.
            if position != range.start {
                local.seek(SeekFrom::Start(range.start)).await?;
            }
            local.write_all(&data).await?;
            position = range.start + data.len() as u64;
            if position < range.end {
                awaited.insert(self.read(&handle, &(position..range.end)).await?, position..range.end);
            }
            received += data.len() as u64;
            progress(received);
        }
    }

    /// The handle, as requests quote it. `words` are the flags and attributes.
    async fn open(&mut self, path: &str, words: &[u32]) -> io::Result<Vec<u8>> {
        let words: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
        self.ask(OPEN, &[&string(path.as_bytes()), &words]).await?;
        match self.answer().await?.1 {
            Answer::Bytes(handle) => Ok(string(&handle)),
            _ => Err(garbled()),
        }
    }

    async fn read(&mut self, handle: &[u8], range: &Range<u64>) -> io::Result<u32> {
        let length = (range.end - range.start) as u32;
        self.ask(READ, &[handle, &range.start.to_be_bytes(), &length.to_be_bytes()]).await
    }

    async fn close(&mut self, handle: &[u8]) -> io::Result<()> {
        self.ask(CLOSE, &[handle]).await?;
        self.answer().await.map(drop)
    }

    /// Returns the request's id.
    async fn ask(&mut self, kind: u8, fields: &[&[u8]]) -> io::Result<u32> {
        self.last_id = self.last_id.wrapping_add(1);
        let packet = [&[kind][..], &self.last_id.to_be_bytes(), &fields.concat()].concat();
        self.stream.write_all(&string(&packet)).await.map(|()| self.last_id)
    }

    async fn answer(&mut self) -> io::Result<(u32, Answer)> {
        let packet = self.packet().await?;
        let (&kind, rest) = packet.split_first().ok_or_else(garbled)?;
        let (id, rest) = word(rest)?;
        let answer = match (kind, word(rest)?) {
            (HANDLE | DATA, _) => Answer::Bytes(unstring(rest)?.to_vec()),
            (STATUS, (STATUS_OK, _)) => Answer::Ok,
            (STATUS, (STATUS_EOF, _)) => Answer::Eof,
            (STATUS, (code, rest)) => {
                let words = String::from_utf8_lossy(unstring(rest).unwrap_or_default());
                // This version has no code for a full disk.
                let guess = if code == 4 { ", as it does when the disk is full" } else { "" };
                return Err(io::Error::other(format!("the SFTP server said \"{words:.200}\"{guess}")));
            }
            _ => return Err(garbled()),
        };
        Ok((id, answer))
    }

    async fn packet(&mut self) -> io::Result<Vec<u8>> {
        let length = self.stream.read_u32().await? as usize;
        let mut packet = vec![0; Some(length).filter(|length| *length <= MAX_PACKET).ok_or_else(garbled)?];
        self.stream.read_exact(&mut packet).await?;
        Ok(packet)
    }
}

/// `bytes` behind their length, which is also the form of a packet.
fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn word(bytes: &[u8]) -> io::Result<(u32, &[u8])> {
    bytes.split_first_chunk().map(|(word, rest)| (u32::from_be_bytes(*word), rest)).ok_or_else(garbled)
}

fn unstring(bytes: &[u8]) -> io::Result<&[u8]> {
    let (length, rest) = word(bytes)?;
    rest.get(..length as usize).ok_or_else(garbled)
}

fn garbled() -> io::Error {
    io::Error::other("the SFTP server's answer makes no sense")
}
