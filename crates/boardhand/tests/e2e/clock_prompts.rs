//! Shells whose prompt differs each time.

use boardhand_sim::Wire;
use serde_json::json;

use crate::rig::{Rig, behind, shell, side_by_side};

const TICKS: &str = "TMOUT=1; TRAPALRM() { zle reset-prompt; }";

fn takes_commands(rig: &mut Rig) {
    rig.run("echo one; (exit 42)").gives("one", 42).has(json!({"state": "shell", "output_unchecked": null}));
    rig.run("sleep 1; echo two").gives("two", 0);
    let long = "w".repeat(6000);
    rig.run(&format!("echo {long}")).gives(&long, 0).has(json!({"output_unchecked": null}));
    let broken = rig.run("echo 'open").has(json!({"status": "done"}));
    assert_ne!(broken["exit_code"], 0);
    rig.call("console_run", json!({"command": "echo go; sleep 600", "timeout_ms": 0}))
        .has(json!({"status": "running"}));
    rig.call("console_wait", json!({"quiet_ms": 300}));
    rig.call("console_control", json!({"action": "interrupt"})).has(json!({"status": "done", "exit_code": 130}));
}

#[test]
fn a_clock_a_counter_or_an_exit_code_is_no_obstacle() {
    let setups = [
        ("bash", r"PS1='[\t] \u@cam:\w\$ '".to_owned()),
        ("bash", r"PS1='$(date +%T.%N)> '".into()),
        ("bash", r"PS1='[\t \# $?] '".into()),
        ("bash", r"PS1='cam-\#>'".into()),
        ("mksh", r"PS1='[$SECONDS ! $?] '".into()),
        ("zsh", "PS1='[%* %h %?] '".into()),
        ("zsh", format!("PS1='%D{{%T}} cam%# '; {TICKS}")),
        ("zsh", format!("PS1='[%D{{%T}}] '; {TICKS}")),
        ("zsh", format!("PS1='cam%# ' RPS1='%D{{%T}}'; {TICKS}")),
    ];
    side_by_side(setups, |(name, setup)| {
        let Some(shell) = shell(name) else { return };
        // At a real baud rate, the clock ticks while the long command is being typed.
        let (sim, mut rig) = behind(Wire { pace_baud: Some(115_200), ..Wire::default() }, shell);
        rig.call(
            "console_send",
            json!({"text": format!("{setup}; echo $((1+1))set"), "enter": true, "wait_for": "2set"}),
        );
        drop(rig);
        let mut rig = Rig::on(&sim, "");
        takes_commands(&mut rig);
        rig.restart();
        rig.run("echo again").gives("again", 0);
    });
}
