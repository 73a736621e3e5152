//! File transfer: against the real board, real shells and servers, and a wire that damages bytes.

mod barebox;
mod board;
mod console;
mod deltas;
mod files;
mod folders;
mod kernel_files;
mod micropython;
mod modes;
mod network;
mod rate;

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use boardhand_testbed::mcp::Reply;
use serde_json::{Value, json};

use crate::{host::mode, rig::Rig};

/// What would raise alerts, change the state, get an answer or run, if it were taken for more than a file's bytes.
const TRAP: &[u8] = b"\r\n[    1.000000] Kernel panic - not syncing: a file\r\nU-Boot 2023.01 (Jan 01 2023)\r\n\
    Out of memory: Killed process 1\ntouch trapped\n\x1b[?1049h\x1b[6n\x03\x04\x13~.\r\nboard login: \x18\x18\x18\x18\x18\x1a\x1a\x1a";

/// Does not compress, and has the trap in it every few kilobytes.
fn binary(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    for piece in bytes.chunks_exact_mut(4000) {
        piece[100..100 + TRAP.len()].copy_from_slice(TRAP);
    }
    bytes
}

fn crc(bytes: &[u8]) -> u32 {
    crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(bytes)
}

/// The names in `folder` that a transfer has left behind.
fn leftovers(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.contains("boardhand-") || name == "trapped").collect()
}

impl Rig {
    /// Puts a file with an unusual mode into the working directory.
    fn has_file(&self, name: &str, bytes: &[u8]) {
        fs::write(self.home.path().join(name), bytes).unwrap();
        fs::set_permissions(self.home.path().join(name), fs::Permissions::from_mode(0o751)).unwrap();
    }

    /// `way` has the session and the method, if any.
    #[track_caller]
    fn transfer(&mut self, way: &Value, direction: &str, local: &str, remote: &str) -> Reply {
        let mut arguments = json!({"direction": direction, "local": local, "remote": remote, "timeout_ms": 200_000});
        arguments.as_object_mut().unwrap().extend(way.as_object().unwrap().clone());
        self.call("board_transfer", arguments)
    }

    /// The same as [`copy_both_ways`](Self::copy_both_ways), by one `method`, on a board whose files have modes.
    #[track_caller]
    fn round_trip(&mut self, way: &Value, method: &str, bytes: &[u8], remote: &str) -> [Reply; 2] {
        let replies = self.copy_both_ways(way, method, bytes, remote);
        assert_eq!(replies[1]["transfer"]["method"], method);
        assert_eq!(mode(self.home.path().join("back")), 0o751, "{method}");
        replies
    }

    /// Pushes `bytes` to `remote` by `method` and pulls them back, with no news of any kind. Returns both replies.
    #[track_caller]
    fn copy_both_ways(&mut self, way: &Value, method: &str, bytes: &[u8], remote: &str) -> [Reply; 2] {
        self.has_file("out", bytes);
        fs::remove_file(self.home.path().join("back")).ok();
        let transfer = json!({"bytes": bytes.len(), "total_bytes": bytes.len()});
        let done = json!({"status": "done", "transfer": transfer, "alerts": [], "events": [], "output": null});
        let pushed =
            self.transfer(way, "push", "out", remote).has(done.clone()).has(json!({"transfer": {"method": method}}));
        let pulled = self.transfer(way, "pull", "back", remote).has(done);
        let back = self.home.path().join("back");
        assert!(fs::read(back).unwrap() == bytes, "{method}");
        assert_eq!(leftovers(self.home.path()), [""; 0], "{method}");
        assert!(pushed["transfer"]["checksum"].is_string());
        assert_eq!(pushed["transfer"]["checksum"], pulled["transfer"]["checksum"]);
        [pushed, pulled]
    }

    /// Starts a transfer, and follows it until some of the file has crossed.
    #[track_caller]
    fn start_transfer(&mut self, way: &Value, direction: &str, local: &str, remote: &str) -> Reply {
        let mut brief = way.clone();
        brief["timeout_ms"] = 0.into();
        let mut reply = self.transfer(&brief, direction, local, remote).has(json!({"status": "running"}));
        // `adb`'s progress is looked at only twice a second, by when it may have ended.
        while reply["transfer"]["bytes"] == 0 && reply["transfer"]["method"] != "adb" {
            let wait = json!({"session": way["session"], "timeout_ms": 10});
            reply = self.call("console_wait", wait).has(json!({"status": "running"}));
        }
        assert!(reply["transfer"]["bytes"] == 0 || reply["transfer"]["remaining_ms"].is_u64(), "{reply}");
        reply
    }

    /// Starts a transfer and cancels it.
    #[track_caller]
    fn cancel_transfer(&mut self, way: &Value, direction: &str, local: &str, remote: &str) {
        self.start_transfer(way, direction, local, remote);
        let interrupt = json!({"session": way["session"], "action": "interrupt", "timeout_ms": 60_000});
        let cancelled =
            json!({"status": "done", "error": null, "transfer": {"checksum": null}, "alerts": [], "events": []});
        self.call("console_control", interrupt).has(cancelled).mentions("notes", "Not copied");
    }
}

fn retries(reply: &Reply) -> u64 {
    reply["transfer"]["retries"].as_u64().unwrap()
}
