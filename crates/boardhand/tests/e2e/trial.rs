//! Commands on a real shell while everything goes wrong, judged by what they really did.
//!
//! Each appends its own line to a file in the folder that the shell was last told to go to.

use std::{collections::HashMap, fs, thread, time::Duration};

use boardhand_sim::{Device, Sim, Wire};
use boardhand_testbed::mcp::Reply;
use serde_json::json;

use crate::rig::Rig;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// The server is killed, and another started.
    Restart,
    Replug,
    /// Another shell takes this one's place without a word.
    Replacement,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Claim {
    Ran,
    DidNotRun,
    Unknown,
}

#[derive(Debug, Default)]
pub struct TransferProgress {
    pub right: usize,
    /// Said not to have run, and did not.
    pub refused: usize,
    /// Said to have failed, to be unchecked or to be unknown; or its server was killed.
    pub unsure: usize,
    /// A reply that was untrue, or something that ran twice, damaged or in another folder.
    pub wrong: Vec<String>,
}

pub struct Trial {
    pub sim: Sim,
    rig: Rig,
    /// Whether the server can be held to know that the shell is in its folder.
    is_in_folder: bool,
    claims: HashMap<String, Claim>,
    tally: TransferProgress,
}

impl Trial {
    /// `wire` has its faults from the shell's first byte on.
    pub fn start(shell: Vec<String>, wire: Wire) -> Self {
        let sim = Sim::start(Device::Program(shell), wire).unwrap();
        sim.wait_for(boardhand_sim::Stage::Shell);
        fs::create_dir(sim.home().join("work")).unwrap();
        Self {
            rig: Rig::on(&sim, ""),
            sim,
            is_in_folder: false,
            claims: HashMap::new(),
            tally: TransferProgress::default(),
        }
    }

    /// Has the shell print `line`, which is like no other, and end with `code`. `mishap` strikes after its delay.
    pub fn run(&mut self, line: &str, code: u8, mishap: Option<(Mishap, Duration)>) {
        for _ in 0..8 {
            if !self.is_in_folder {
                let call = self.begin("cd ~/work");
                self.is_in_folder = self.finish(call, false)["exit_code"] == 0;
            }
        }
        assert!(self.is_in_folder, "the shell cannot be reached any more");
        let call = self.begin(&format!("printf '%s\\n' '{}' | tee -a ran; (exit {code})", line.replace('\'', r"'\''")));
        if let Some((mishap, delay)) = mishap {
            thread::sleep(delay);
            self.strike(mishap);
        }
        let reply = match mishap {
            Some((Mishap::Restart, _)) => None,
            _ => Some(self.finish(call, matches!(mishap, Some((Mishap::Replacement, _))))),
        };
        let claim = reply.map_or(Claim::Unknown, |reply| self.judge(&reply, line, code));
        self.tally.unsure += usize::from(claim == Claim::Unknown);
        self.claims.insert(format!("{line}\n"), claim);
    }

    fn strike(&mut self, mishap: Mishap) {
        match mishap {
            Mishap::Restart => {
                self.rig.restart();
                self.is_in_folder = false;
            }
            Mishap::Replug => {
                self.sim.unplug();
                self.sim.replug();
            }
            Mishap::Replacement => self.sim.reset(),
        }
    }

    fn begin(&mut self, command: &str) -> u64 {
        self.rig.begin("console_run", json!({"command": command, "timeout_ms": 5000}))
    }

    /// The last reply about the call, after doing what each reply's hint says.
    fn finish(&mut self, call: u64, may_never_end: bool) -> Reply {
        let mut reply = self.rig.finish(call);
        let mut output = reply.output().to_owned();
        if reply["status"] == "running" {
            output += if reply["final_newline"] == true { "\n" } else { "" };
            reply = self.rig.call("console_wait", json!({"timeout_ms": if may_never_end { 2000 } else { 60_000 }}));
            reply = reply.with("output", json!(output + reply.output()));
        }
        let is_stuck = ["busy", "no_prompt", "needs_input"].iter().any(|code| reply["error"]["code"] == *code);
        // One flipped bit can make Ctrl-D of a key, and init would then start another shell.
        if reply["error"]["message"].as_str().is_some_and(|message| message.contains("a blank was not echoed")) {
            self.sim.reset();
        } else if is_stuck || reply["status"] == "running" {
            let stopped = self.rig.call("console_control", json!({"action": "interrupt", "timeout_ms": 30_000}));
            self.is_in_folder &= stopped["error"]["code"] != "board_changed";
        }
        self.is_in_folder &= reply["error"]["code"] != "board_changed";
        reply
    }

    fn judge(&mut self, reply: &Reply, line: &str, code: u8) -> Claim {
        let is_vouched_for = reply["status"] == "done" && reply["output_unchecked"] != true;
        let has_wrong_code = (is_vouched_for || !reply["exit_code"].is_null()) && reply["exit_code"] != code;
        if has_wrong_code || (is_vouched_for && reply.output() != line) {
            self.tally.wrong.push(format!("{line:?} with code {code} gave {reply}"));
        } else if is_vouched_for {
            self.tally.right += 1;
            return Claim::Ran;
        }
        eprintln!("{line:?}: {reply}");
        if reply["executed"] != "no" {
            return Claim::Unknown;
        }
        self.tally.refused += 1;
        Claim::DidNotRun
    }

    /// Compares what the replies have claimed with the files.
    pub fn end(mut self) -> TransferProgress {
        let record = fs::read_to_string(self.sim.home().join("work/ran")).unwrap_or_default();
        let mut accounted_for = 0;
        for (line, claim) in &self.claims {
            let times = record.matches(line).count();
            accounted_for += times * line.len();
            if !matches!((claim, times), (Claim::Ran, 1) | (Claim::DidNotRun, 0) | (Claim::Unknown, 0 | 1)) {
                self.tally.wrong.push(format!("{line:?} ran {times} times, and was reported as {claim:?}"));
            }
        }
        if accounted_for != record.len() {
            self.tally.wrong.push(format!("{} bytes were written by no command", record.len().abs_diff(accounted_for)));
        }
        for (folder, own) in [("", "work"), ("work", "ran")] {
            let names = fs::read_dir(self.sim.home().join(folder)).unwrap().flatten().map(|file| file.file_name());
            let strays = names.filter(|name| name != own && !name.to_string_lossy().starts_with('.'));
            self.tally.wrong.extend(strays.map(|name| format!("something made {name:?} in ~/{folder}")));
        }
        self.tally
    }
}

/// One of them, in one round out of `one_in`, at any moment from before the typing to after the end.
pub fn mishap(random: &mut fastrand::Rng, one_in: u32) -> Option<(Mishap, Duration)> {
    let mishap = [Mishap::Restart, Mishap::Replug, Mishap::Replacement][random.usize(..3)];
    let delay = Duration::from_micros(1 << random.u32(8..18));
    (random.u32(..one_in) == 0).then_some((mishap, delay))
}
