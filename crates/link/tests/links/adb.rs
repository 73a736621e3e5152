//! The real `adb`, and the board's adbd.

use std::{path::PathBuf, sync::Arc};

use boardhand_link::{AdbEndpoint, AdbSettings, Ending, Endpoint, Link};
use boardhand_testbed::{Board, adb::Adb, require, server::has_client, write_program};

use crate::{
    contract::{Peer, RAW},
    guest,
    steps::{assert_error, close, eventually, open, refusal, rest, send, until},
};

/// One that `IS_DIRECT` is reached as from Windows, by the server's own protocol.
struct Device<const IS_DIRECT: bool> {
    adb: Adb,
    serial: String,
    /// The shell's, on the device.
    pid: String,
    _board: Arc<Board>,
}

fn settings(adb: &Adb) -> AdbSettings {
    let adb = boardhand_link::Adb::at(adb.program());
    AdbSettings { adb, serial: None, address: None, address_guard: None, command: None }
}

fn words(words: &[&str]) -> Option<Vec<String>> {
    Some(words.iter().map(|word| word.to_string()).collect())
}

impl<const IS_DIRECT: bool> Device<IS_DIRECT> {
    fn settings(&self) -> AdbSettings {
        self.settings_of(self.adb.program())
    }

    fn settings_of(&self, program: PathBuf) -> AdbSettings {
        let (adb, port) = (boardhand_link::Adb::at(program), self.adb.port().to_string());
        let variable = |name: &str| (name == "ANDROID_ADB_SERVER_PORT").then_some(&*port);
        AdbSettings { adb: if IS_DIRECT { adb.with_text_streams(variable) } else { adb }, ..settings(&self.adb) }
    }

    fn attached() -> Option<Self> {
        let (board, adb) = (guest::board()?, require(Adb::start())?);
        Some(Self { serial: adb.attach(&board), adb, pid: String::new(), _board: board })
    }

    async fn running(script: &str) -> Option<(Self, Link)> {
        let device = Self::attached()?;
        let endpoint = AdbEndpoint::new(device.settings());
        let mut link = open(&endpoint).await;
        assert_eq!(endpoint.limitation(), None);
        until(&mut link.reader, "# ").await;
        send(&mut link, &format!("{RAW}; {script}\r")).await;
        until(&mut link.reader, "\n<").await;
        Some((Self { pid: until(&mut link.reader, ">").await, ..device }, link))
    }
}

impl<const IS_DIRECT: bool> Peer for Device<IS_DIRECT> {
    fn farewell() -> Ending {
        Ending { exit_code: Some(3), detail: "the program exited with code 3".into() }
    }

    async fn echoing(count: usize) -> Option<(Self, Link)> {
        Self::running(&format!("head -c {count}; exit 3")).await
    }

    async fn deaf() -> Option<(Self, Link)> {
        Self::running("exec sleep 600").await
    }

    async fn assert_freed(self) {
        // The shell is not asked about: adbd misses a close while its input is blocked.
        eventually(|| !has_client(self.adb.port())).await;
    }
}

contract!(Device<false>);

mod direct {
    contract!(super::Device<true>);
}

/// Runs each for both ways to the device.
macro_rules! both_ways {
    ($($case:ident),*) => {$(
        mod $case {
            #[tokio::test]
            async fn by_adb() {
                super::$case::<false>().await;
            }

            #[tokio::test]
            async fn directly() {
                super::$case::<true>().await;
            }
        }
    )*};
}

both_ways!(
    closing_ends_the_shell_on_the_device,
    a_command_gets_its_words_as_they_are,
    a_lost_device_gives_no_exit_code,
    an_old_adbd_has_a_shell_and_no_exit_code
);

async fn closing_ends_the_shell_on_the_device<const IS_DIRECT: bool>() {
    let Some((device, link)) = Device::<IS_DIRECT>::deaf().await else { return };
    close(link).await;
    eventually(|| device.adb.run(&["shell", &format!("[ -e /proc/{} ] || echo gone", device.pid)]) == "gone\n").await;
}

async fn a_command_gets_its_words_as_they_are<const IS_DIRECT: bool>() {
    let Some(device) = Device::<IS_DIRECT>::attached() else { return };
    let script = r#"printf '[%s]' "$@"; echo complaint >&2; exit 7"#;
    let command = words(&["sh", "-c", script, "-", "a b", "$HOME;`id`", "it's", "", "温度\n"]);
    let endpoint = AdbEndpoint::new(AdbSettings { command, ..device.settings() });
    let mut link = open(&endpoint).await;
    // The two streams travel apart, so their order is the device's choice.
    let output = rest(&mut link).await;
    assert_eq!(output.replace("complaint\n", ""), "[a b][$HOME;`id`][it's][][温度\n]");
    assert!(output.contains("complaint\n"));
    assert_eq!(close(link).await.0.exit_code, Some(7));
    assert_eq!((endpoint.describe(), endpoint.reopen_interval()), (format!("adb://{}", device.serial), None));
}

async fn a_lost_device_gives_no_exit_code<const IS_DIRECT: bool>() {
    let Some((device, mut link)) = Device::<IS_DIRECT>::deaf().await else { return };
    device.adb.run(&["disconnect", &device.serial]);
    rest(&mut link).await;
    assert_eq!(close(link).await.0, Ending { exit_code: None, detail: "the device went away".into() });
}

/// With `-x`, the real `adb` speaks as it does to an adbd from before Android 7.
async fn an_old_adbd_has_a_shell_and_no_exit_code<const IS_DIRECT: bool>() {
    let Some(device) = Device::<IS_DIRECT>::attached() else { return };
    let (real, old) = (device.adb.program(), device.adb.program().with_file_name("old"));
    let script = format!(
        "#!/bin/sh\ncase $3 in features) exit ;; shell) shift 3; set -- shell -x \"$@\" ;; esac\nexec {} \"$@\"\n",
        real.display()
    );
    write_program(&old, &script);
    let endpoint = AdbEndpoint::new(device.settings_of(old));
    let mut link = open(&endpoint).await;
    assert_eq!(endpoint.limitation(), None);
    until(&mut link.reader, "# ").await;
    send(&mut link, "exit 3\r").await;
    rest(&mut link).await;
    let (ending, _) = close(link).await;
    assert!(ending.exit_code.is_none() && !endpoint.reopens_after(&ending), "{ending:?}");
}

#[tokio::test]
async fn a_missing_device_is_named() {
    let Some(adb) = require(Adb::start()) else { return };
    assert_error!(refusal(&AdbEndpoint::new(settings(&adb))).await, Unreachable, "no devices");
    let named = AdbSettings { serial: Some("-a; $(id)".into()), ..settings(&adb) };
    assert_error!(refusal(&AdbEndpoint::new(named)).await, Unreachable, "'-a; $(id)' not found");
}
