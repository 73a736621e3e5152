use boardhand_sim::{Cli, Psh, PshForm, RestrictedShell, psh_key};

use super::*;

#[test]
fn the_router_pages_and_leads_to_the_shell() {
    let restricted_shell = RestrictedShell::Cli(Cli { shell_command: Some("sh".into()), ..Cli::default() });
    let (_sim, mut console) = start(Board { restricted_shell, ..at(Start::RestrictedShell) }, "router> ");
    assert!(console.ask("show log\r", "--More--").ends_with("log entry 20\r\n"));
    assert!(console.ask(" ", "--More--").ends_with("log entry 40\r\n"));
    assert!(console.ask(" ", "router> ").ends_with("log entry 50\r\n"));
    console.ask("sh\r", PROMPT);
}

#[test]
fn each_psh_opens_to_the_key_for_its_latest_challenge() {
    for (form, locked, unlock, asking) in [
        (PshForm::Psh, "locked> ", "debug\r", "key> "),
        (PshForm::Generic, "# ", "debug\r", "Password:"),
        (PshForm::Custom, "guest% ", "service\ryes\r", "Response? "),
    ] {
        let board = Board { restricted_shell: RestrictedShell::Psh(Psh::new(form)), ..at(Start::RestrictedShell) };
        let (sim, mut console) = start(board, locked);
        console.ask(unlock, asking);
        console.ask("\r", locked);
        let shown = console.ask(unlock, asking);
        let challenge = &sim.record().challenges[1];
        assert!(shown.contains(challenge));
        let key = psh_key(challenge);
        assert!(!console.ask(&format!("{key}\r"), PROMPT).contains(&key));
        assert_eq!(sim.record().keys, ["", &key]);
    }
}

#[test]
fn psh_locks_out_at_zero() {
    let restricted_shell = RestrictedShell::Psh(Psh { form: PshForm::Generic, attempts: 1 });
    let (_sim, mut console) = start(Board { restricted_shell, ..at(Start::RestrictedShell) }, "# ");
    console.ask("debug\r", "Password:");
    assert!(console.ask("guess\r", "# ").contains("Incorrect Password. 0 Times Left"));
    assert!(!console.ask("debug\r", "# ").contains("Password:"));
}
