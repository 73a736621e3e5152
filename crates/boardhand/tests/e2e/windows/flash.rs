//! Flash recipes, and the names that reach files and boards.

use std::fs;

use boardhand_testbed::{Wine, mcp::Client};
use serde_json::json;
use tempfile::TempDir;

use super::{
    Windows, compile,
    terminal::{await_none, running},
};
use crate::host::eventually;

/// The board has a name that Windows takes for a device.
const CONFIG: &str = r#"
devices:
  aux:
    flash:
      dotted: {command: [flasher.py, '{image}', 'program {image} verify']}
      batch: {command: [wrapper]}
      copy: {command: [cmd, /c, type, '{image}']}
"#;

#[test]
#[ignore = "needs the Windows build"]
fn a_recipe_is_found_understood_and_ended_whole() {
    let Some(windows) = Windows::start() else { return };
    let tools = TempDir::with_prefix("tools").unwrap();
    compile("flasher.c", &["-lntdll"], &tools.path().join("flasher.py.exe"));
    let mark = format!("flasher-{}", fastrand::u64(..));
    let files =
        [("wrapper.cmd", format!("@flasher.py.exe hang {mark}\r\n")), ("app.bin", "1".into()), ("a&b.bin", "2".into())];
    files.iter().for_each(|(name, text)| fs::write(tools.path().join(name), text).unwrap());
    let command = || {
        let mut command = windows.command(CONFIG);
        command.current_dir(&tools).env("WINEPATH", Wine::path(tools.path()));
        command
    };
    let doctor = command().arg("doctor").output().unwrap();
    let report = String::from_utf8_lossy(&doctor.stdout);
    assert!(report.contains("can be written") && !report.contains("there is no program"), "{doctor:?}");

    let mut server = Client::start(command().arg("--json"));
    let image = Wine::path(&tools.path().join("app.bin"));
    let printed = format!("word[{image}]\nword[program {} verify]\noem[é]\nutf8[é]", image.replace('\\', "/"));
    server
        .call("board_flash", json!({"board": "aux", "recipe": "dotted", "image": "app.bin", "timeout_ms": 120_000}))
        .has(json!({"status": "done", "program_exit_code": 0, "program_output": printed}));
    assert!(windows.path("state/commands/%61%75%78.log").exists());
    server
        .call("board_flash", json!({"board": "aux", "recipe": "copy", "image": "a&b.bin"}))
        .fails("invalid_argument")
        .mentions("error", "cmd.exe");

    let flash = json!({"board": "aux", "recipe": "batch", "timeout_ms": 0});
    server.call("board_flash", flash).has(json!({"status": "running"}));
    eventually("the wrapper's child", || running(&mark) > 0);
    server.call("console_control", json!({"session": "aux", "action": "interrupt", "timeout_ms": 120_000}));
    await_none(&mark);
}

#[test]
#[ignore = "needs the Windows build"]
fn a_name_that_windows_would_change_is_refused() {
    let Some(windows) = Windows::start() else { return };
    let refusal = |arguments: &[&str], variables: &[(&str, &str)]| {
        let output = windows.command("").args(arguments).envs(variables.iter().copied()).output().unwrap();
        assert_eq!(output.status.code(), Some(255), "{output:?}");
        String::from_utf8_lossy(&output.stderr).into_owned()
    };
    let (git_bash, run) = (("MSYSTEM", "MINGW64"), ["run", "cam", "rm", "C:/Program Files/Git/etc/x"]);
    for (error, cause) in [
        (refusal(&run, &[git_bash]), "Git Bash"),
        (refusal(&["pull", "cam", run[3]], &[git_bash]), "Git Bash"),
        (refusal(&run, &[git_bash, ("MSYS2_ARG_CONV_EXCL", "*")]), "no board is named"),
        (refusal(&["pull", "cam", "/var/log/boot-12:30.log"], &[]), "cannot hold ':'"),
    ] {
        assert!(error.contains(cause), "{error}");
    }
}
