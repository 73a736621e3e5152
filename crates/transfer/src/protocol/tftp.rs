//! Serving one file by TFTP (RFC 1350), with the options `blksize` and `tsize` (RFC 2347 to 2349).

use std::{
    io::{self, Read, Seek},
    net::{IpAddr, SocketAddr},
};

use super::Source;

const READ_REQUEST: u8 = 1;
const DATA: u8 = 3;
const ACK: u8 = 4;
const ERROR: u8 = 5;
const OPTIONS: u8 = 6;

/// What fits an Ethernet frame. Many bootloaders cannot join fragments.
const MAX_BLOCK: usize = 1468;

pub struct Server<F> {
    source: Source<F>,
    name: String,
    board: IpAddr,
    client: Option<SocketAddr>,
    block_size: usize,
    /// The packet that awaits its ACK, and its number, of which 16 bits are sent.
    packet: Vec<u8>,
    number: u64,
    pub is_complete: bool,
}

impl<F: Read + Seek> Server<F> {
    /// Whatever is not from `board`, or not about `name`, gets no answer at all.
    pub fn new(source: Source<F>, name: &str, board: IpAddr) -> Self {
        let (client, packet, number, is_complete) = Default::default();
        Self { source, name: name.into(), board, client, block_size: 512, packet, number, is_complete }
    }

    /// What to send, now and whenever its answer is overdue.
    pub fn pending(&self) -> Option<(&[u8], SocketAddr)> {
        Some((&self.packet, self.client?))
    }

    pub fn position(&self) -> u64 {
        self.source.length.min((self.number + u64::from(self.is_complete)).saturating_sub(1) * self.block_size as u64)
    }

    /// Whether there is a new packet to send. A repeated ACK brings none, or every block would go twice.
    pub fn receive(&mut self, from: SocketAddr, packet: &[u8]) -> io::Result<bool> {
        match packet {
            [0, READ_REQUEST, request @ ..] if from.ip() == self.board => self.start(from, request),
            _ if Some(from) != self.client => Ok(false),
            [0, ACK, high, low, ..] if u16::from_be_bytes([*high, *low]) == self.number as u16 => {
                self.is_complete = self.number * self.block_size as u64 > self.source.length;
                if self.is_complete { Ok(false) } else { self.next_block() }
            }
            [0, ERROR, _, _, words @ ..] => {
                let words = String::from_utf8_lossy(words);
                Err(io::Error::other(format!("the board said {:?}", words.trim_end_matches('\0'))))
            }
            _ => Ok(false),
        }
    }

    fn start(&mut self, client: SocketAddr, request: &[u8]) -> io::Result<bool> {
        let request = String::from_utf8_lossy(request).to_ascii_lowercase();
        let words: Vec<_> = request.split('\0').collect();
        let Some(options) = words.strip_prefix(&[&self.name, "octet"]) else { return Ok(false) };
        (self.client, self.number, self.block_size) = (Some(client), 0, 512);
        let mut accepted = String::new();
        for [option, value] in options.as_chunks().0 {
            let value = match (*option, value.parse::<usize>()) {
                ("blksize", Ok(size @ 8..)) => {
                    self.block_size = size.min(MAX_BLOCK);
                    self.block_size as u64
                }
                ("tsize", _) => self.source.length,
                _ => continue,
            };
            accepted += &format!("{option}\0{value}\0");
        }
        self.packet = [&[0, OPTIONS], accepted.as_bytes()].concat();
        if accepted.is_empty() { self.next_block() } else { Ok(true) }
    }

    fn next_block(&mut self) -> io::Result<bool> {
        let data = self.source.read(self.number * self.block_size as u64, self.block_size)?;
        self.number += 1;
        self.packet = [&[0, DATA][..], &(self.number as u16).to_be_bytes(), &data].concat();
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn server(file: &[u8]) -> (Server<Cursor<&[u8]>>, SocketAddr) {
        let board: SocketAddr = "127.0.0.2:2000".parse().unwrap();
        (Server::new(Source::new(Cursor::new(file)).unwrap(), "one", board.ip()), board)
    }

    #[test]
    fn only_the_board_gets_only_that_file() {
        let ((mut server, board), stranger) = (server(b"data"), "127.0.0.3:2000".parse().unwrap());
        for (from, packet) in
            [(stranger, b"\0\x01one\0octet\0"), (board, b"\0\x01two\0octet\0"), (board, b"\0\x02one\0octet\0")]
        {
            assert!(!server.receive(from, packet).unwrap() && server.pending().is_none());
        }
        assert!(server.receive(board, b"\0\x01one\0OCTET\0").unwrap());
        assert_eq!(server.pending(), Some((&b"\0\x03\0\x01data"[..], board)));
        assert!(!server.receive(stranger, b"\0\x04\0\x01").unwrap() && !server.is_complete);
    }

    #[test]
    fn block_numbers_wrap_and_a_full_last_block_is_followed_by_an_empty_one() {
        let file: Vec<u8> = (0..8 * 66_000_u32).map(|at| (at % 251) as u8).collect();
        let ((mut server, board), mut copy) = (server(&file), Vec::<u8>::new());
        server.receive(board, b"\0\x01one\0octet\0timeout\x005\0blksize\08\0").unwrap();
        assert_eq!(server.packet, b"\0\x06blksize\08\0");
        let mut ack = [0, ACK, 0, 0];
        while server.receive(board, &ack).unwrap() {
            assert!(!server.receive(board, &ack).unwrap());
            copy.extend(&server.packet[4..]);
            ack[2..].copy_from_slice(&server.packet[2..4]);
        }
        assert!(server.is_complete && server.packet.len() == 4 && copy == file);
    }
}
