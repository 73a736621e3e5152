//! The bootloader: its settings, and its way from the banner to a boot or a reset.

use std::time::Duration;

use super::autoboot;
use super::monitor::Monitor;
use crate::terminal::{CTRL_C, Terminal};

#[derive(Clone, Debug)]
pub struct Bootloader {
    pub flavour: Flavour,
    pub prompt: String,
    /// Further characters ring the bell and are lost, and the cut line still runs.
    pub line_limit: usize,
    /// From the banner to the countdown. Keys typed meanwhile wait for it.
    pub startup: Duration,
    /// In seconds. Zero looks once for a key that is already waiting; `None` never boots by itself.
    pub countdown: Option<u32>,
    /// What precedes the count. With `None` the countdown is silent.
    pub countdown_text: Option<String>,
    pub stop_key: StopKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    /// U-Boot with `$?`, `&&` and `||`.
    Hush,
    /// U-Boot with only `;`, `${name}` and single quotes.
    Simple,
    /// [`Bootloader::barebox`] has the prompt and countdown that go with it.
    Barebox,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StopKey {
    Any,
    /// One key, or a word.
    Bytes(Vec<u8>),
}

impl StopKey {
    pub fn enter() -> StopKey {
        StopKey::Bytes(vec![b'\r'])
    }

    pub fn ctrl_c() -> StopKey {
        StopKey::Bytes(vec![CTRL_C])
    }
}

pub enum Exit {
    Boot,
    Reset,
}

impl Default for Bootloader {
    fn default() -> Bootloader {
        Bootloader {
            flavour: Flavour::Hush,
            prompt: "=> ".into(),
            line_limit: 256,
            startup: Duration::from_millis(150),
            countdown: Some(1),
            countdown_text: Some("Hit any key to stop autoboot: ".into()),
            stop_key: StopKey::Any,
        }
    }
}

impl Bootloader {
    /// Prompts of vendors' U-Boot builds. They look like a shell's, or end in no blank.
    pub const VENDOR_PROMPTS: [&str; 7] =
        ["ast# ", "MT7621 # ", "Verdin AM62 # ", "Tegra210 (P2371-2180) # ", "ap135> ", "odroidc#", "gxl_p212_v1#"];

    /// A vendor's U-Boot, whose countdown names its stop key.
    pub fn vendor(prompt: &str, stop_key: StopKey) -> Bootloader {
        let key = match &stop_key {
            StopKey::Any => "any key".into(),
            key if *key == StopKey::enter() => "Enter".into(),
            key if *key == StopKey::ctrl_c() => "Ctrl-C".into(),
            StopKey::Bytes(word) => format!("'{}'", word.escape_ascii()),
        };
        let countdown_text = Some(format!("Hit {key} to stop autoboot: "));
        Bootloader { prompt: prompt.into(), countdown_text, stop_key, ..Bootloader::default() }
    }

    pub fn barebox() -> Bootloader {
        Bootloader {
            flavour: Flavour::Barebox,
            prompt: "\x1b[1;32mbarebox@\x1b[1;36mSim Board:/\x1b[0m ".into(),
            countdown_text: Some("Hit m for menu or any to stop autoboot: ".into()),
            ..Bootloader::default()
        }
    }

    pub(super) async fn run(&self, terminal: &mut Terminal<'_>, at_prompt: bool) -> Exit {
        let (probing, booting) = match self.flavour {
            Flavour::Barebox => (
                "Board: Sim Board\nmalloc space: 0x4fe00000 -> 0x5fdfffff (size 256 MiB)\n\n",
                "Booting entry 'mmc0'\nLoading ARM aarch64 Linux image '/mnt/mmc0.0/Image'\n",
            ),
            Flavour::Hush | Flavour::Simple => (
                "Model: Sim Board\nDRAM:  256 MiB\nMMC:   mmc@1000: 0\n\
                 Loading Environment from MMC... OK\n\
                 In:    serial@9000\nOut:   serial@9000\nErr:   serial@9000\n\
                 Net:   eth0: ethernet@2000\n",
                "8388608 bytes read in 40 ms (200 MiB/s)\n\
                 ## Flattened Device Tree blob at 48000000\n\nStarting kernel ...\n\n",
            ),
        };
        if !at_prompt {
            terminal.say(&format!("\n\n{}\n\n", self.flavour.banner())).await;
            tokio::time::sleep(self.startup).await;
            terminal.say(probing).await;
        }
        let stopped = at_prompt || autoboot::is_stopped(self, terminal).await;
        if stopped && let Exit::Reset = Monitor::new(self, terminal).run().await {
            return Exit::Reset;
        }
        terminal.say(booting).await;
        Exit::Boot
    }
}

impl Flavour {
    pub(super) fn banner(self) -> &'static str {
        match self {
            Flavour::Barebox => "barebox 2024.05.0 #1 Mon Jun 3 12:00:00 UTC 2024",
            Flavour::Hush | Flavour::Simple => "U-Boot 2024.01-sim (Jan 08 2024 - 12:00:00 +0000)",
        }
    }
}
