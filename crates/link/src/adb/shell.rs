//! A device's shell service, straight from the adb server.
//!
//! With `shell_v2`, each packet is a kind, a length and its bytes. An older adbd sends bare bytes.

use std::{io, sync::Arc};

use async_trait::async_trait;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream},
    net::TcpStream,
};

use super::{TERM, channels::AdbChannels};
use crate::{Channels, Controls, Ending, Link, LinkError, relay, task};

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const EXIT: u8 = 3;
const HEADER_BYTES: usize = 5;
/// What any adbd takes at once. The server aborts on a request that is too long for its device.
const OLD_PAYLOAD_BYTES: usize = 4096;

/// Whether a device with these features has `shell_v2`.
pub(super) fn has_packets(features: &str) -> bool {
    features.split(|c: char| c == ',' || c.is_whitespace()).any(|it| it == "shell_v2")
}

/// The service that runs `command`, or else a shell on a terminal.
pub(super) fn service(command: Option<&str>, has_packets: bool) -> Result<String, LinkError> {
    let (service, max_bytes) = match (has_packets, command) {
        (true, Some(command)) => (format!("shell,v2,TERM={TERM},raw:{command}"), u16::MAX.into()),
        (true, None) => (format!("shell,v2,TERM={TERM},pty:"), u16::MAX.into()),
        // The server adds a NUL.
        (false, command) => (format!("shell:{}", command.unwrap_or_default()), OLD_PAYLOAD_BYTES - 1),
    };
    if service.contains('\0') {
        return Err(LinkError::Invalid("the command holds a NUL character, at which the device would cut it".into()));
    }
    if service.len() > max_bytes {
        return Err(LinkError::Invalid(format!("the command is too long: this device takes under {max_bytes} bytes")));
    }
    Ok(service)
}

struct ShellControls {
    channels: AdbChannels,
    task: task::Task,
}

/// `judge` says what the service's end means for the link.
pub(super) fn link<F: Future<Output = Ending> + Send>(
    mut stream: TcpStream,
    has_packets: bool,
    channels: AdbChannels,
    judge: impl FnOnce(Ending) -> F + Send + 'static,
) -> Link {
    let (task, starter) = task::prepare();
    let (link, input, mut output) = relay::link(Arc::new(ShellControls { channels, task }));
    starter.start(async move {
        let (from, to) = stream.split();
        let receiving = async {
            let exit_code = receive(BufReader::with_capacity(relay::CHUNK, from), &mut output, None, has_packets).await;
            let cut_off = |_| Ending::because("the connection to the device ended");
            judge(exit_code.map_or_else(cut_off, |code| Ending::exited(code.into()))).await
        };
        tokio::pin!(receiving);
        tokio::select! {
            ending = &mut receiving => ending,
            _ = send(input, to, has_packets) => receiving.await,
        }
    });
    link
}

pub(super) async fn send(
    mut input: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    has_packets: bool,
) -> io::Result<()> {
    let mut packet = vec![STDIN; OLD_PAYLOAD_BYTES];
    while let length @ 1.. = input.read(&mut packet[HEADER_BYTES..]).await? {
        packet[1..HEADER_BYTES].copy_from_slice(&(length as u32).to_le_bytes());
        to.write_all(&packet[if has_packets { 0 } else { HEADER_BYTES }..HEADER_BYTES + length]).await?;
    }
    Ok(())
}

/// Returns the exit code, and fails if the stream ends without one. With no `errors`, stderr joins stdout.
pub(super) async fn receive(
    mut from: impl AsyncRead + Unpin,
    to: &mut (impl AsyncWrite + Unpin),
    mut errors: Option<DuplexStream>,
    has_packets: bool,
) -> io::Result<u8> {
    let mut buffer = vec![0; relay::CHUNK];
    loop {
        let (kind, length) =
            if has_packets { (from.read_u8().await?, from.read_u32_le().await?.into()) } else { (STDOUT, u64::MAX) };
        let mut body = (&mut from).take(length);
        if kind == EXIT {
            return body.read_u8().await;
        }
        while body.limit() > 0 {
            match body.read(&mut buffer).await? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                // A reader that is dropped on the way to a close is no end of the link.
                count if let (STDERR, Some(errors)) = (kind, &mut errors) => {
                    drop(errors.write_all(&buffer[..count]).await)
                }
                count if matches!(kind, STDOUT | STDERR) => drop(to.write_all(&buffer[..count]).await),
                _ => {}
            }
        }
    }
}

#[async_trait]
impl Controls for ShellControls {
    fn channels(&self) -> Option<&dyn Channels> {
        Some(&self.channels)
    }

    async fn close(&self) -> Ending {
        self.task.close().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_would_not_arrive_whole_is_refused() {
        let (long, longer) = ("x".repeat(4090), "x".repeat(65_535));
        assert_eq!(service(Some(&long[1..]), false).unwrap().len(), 4095);
        assert!(service(Some(&long), true).is_ok());
        for (command, has_packets) in [(&*long, false), (&longer, true), ("rm -r /a\0/b", true)] {
            assert!(matches!(service(Some(command), has_packets), Err(LinkError::Invalid(_))));
        }
    }

    #[tokio::test]
    async fn a_stream_that_is_cut_keeps_its_output_and_gives_no_exit_code() {
        let packets = b"\x01\x02\0\0\0a\r\x09\x01\0\0\0?\x02\x01\0\0\0\x1a\x03\x01\0\0\0\xff";
        for length in 0..=packets.len() {
            let ((mut to, mut shown), mut output) = (tokio::io::duplex(16), Vec::new());
            let exit_code = receive(&packets[..length], &mut to, None, true).await.ok();
            drop(to);
            shown.read_to_end(&mut output).await.unwrap();
            assert_eq!(exit_code, (length == packets.len()).then_some(255));
            assert_eq!(output, b"a\r\x1a"[..[5, 6, 18].iter().filter(|at| **at < length).count()]);
        }
    }
}
