//! The real board in a real labgrid farm. `cargo xtask labgrid` runs these.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::Command,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use boardhand_sim::{Device, Sim, Wire};
use boardhand_testbed::{
    Board,
    labgrid::Farm,
    mcp::Client,
    require,
    server::{Server, free_port},
    write_program,
};
use serde_json::{Value, json};

use crate::rig::{AT_PROMPT, Home, LOGIN, Rig, config, shell};

const ME: &str = "desk/agent";
const OTHER: &str = "runner/nightly";

/// `cam` is the board on the exporter's ser2net, and `twin` shares its port. `rack` is the same
/// board behind a terminal server that knows nothing of labgrid.
const PLACES: &str = "
cam:
  aliases: [camera]
  comment: on the top shelf
  tags: {board: qemu}
  matches: [{exporter: '*', group: 'ca?', cls: '*'}]
twin:
  matches: [{exporter: bench, group: cam, cls: NetworkSerialPort, name: uart, rename: shared}]
rack:
  tags: {board: racked}
  matches: [{exporter: bench, group: rack, cls: '*'}]
'--empty; $(x)':
  matches: []
";

struct Bench {
    farm: Farm,
    _terminal_server: Server,
    board: Arc<Board>,
    /// Each level that the relay was set to.
    switched: Arc<Mutex<String>>,
}

impl Bench {
    /// The board is still paused.
    fn start() -> Option<Self> {
        let (board, switched) = (Arc::new(require(Board::start())?), Arc::default());
        let terminal_server = require(Server::ser2net("tcp", board.serial(), free_port()))?;
        let (serial, relay, raw) = (board.serial().display(), relay(&board, &switched), terminal_server.port());
        let exports = format!(
            "
cam:
  uart: {{cls: RawSerialPort, port: {serial}, speed: 57600}}
  NetworkPowerPort: {{model: rest, host: 'http://127.0.0.1:{relay}/{{index}}', index: 1}}
rack:
  line: {{cls: NetworkSerialPort, host: 127.0.0.1, port: {raw}, protocol: raw}}
"
        );
        let farm = require(Farm::start(PLACES, &exports, "rack"))?;
        Some(Self { farm, _terminal_server: terminal_server, board, switched })
    }

    fn as_me<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("LG_COORDINATOR", self.farm.address()).env("LG_HOSTNAME", "desk").env("LG_USERNAME", "agent")
    }

    /// With labgrid-client, and with variables that would lead it astray.
    fn rig_with_client(&self, config: &str) -> Rig {
        let astray = [("LG_ENV", "absent.yaml"), ("LG_STATE", "shell"), ("LG_PLACE", "rack")];
        Rig::with(config, |command| self.as_me(command).env("PATH", self.farm.search_path()).envs(astray))
    }

    fn switched(&self) -> String {
        self.switched.lock().unwrap().clone()
    }

    /// It has no labgrid-client.
    fn rig(&self, config: &str) -> Rig {
        Rig::with(config, |command| self.as_me(command))
    }

    #[track_caller]
    fn by_hand(&self, user: &str, place: &str, arguments: &[&str]) -> String {
        self.farm.client(user, &[&["-p", place], arguments].concat()).unwrap()
    }

    /// As labgrid-client sees it.
    fn holder(&self, place: &str) -> String {
        let shown = self.by_hand(OTHER, place, &["show"]);
        shown.lines().find_map(|line| line.trim().strip_prefix("acquired: ")).unwrap().into()
    }

    #[track_caller]
    fn await_release(&self, place: &str) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.holder(place) != "None" {
            assert!(Instant::now() < deadline, "{place} stays acquired");
        }
    }
}

/// A network relay as labgrid's `rest` driver expects it, wired to the board. Returns its port.
fn relay(board: &Arc<Board>, switched: &Arc<Mutex<String>>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, board, switched) = (listener.local_addr().unwrap().port(), Arc::downgrade(board), switched.clone());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (mut request, mut level) = (BufReader::new(&client), [0]);
            request.by_ref().lines().map_while(Result::ok).find(String::is_empty);
            request.read_exact(&mut level).unwrap();
            let board = board.upgrade().unwrap();
            if level == *b"1" {
                board.reset()
            } else {
                board.pause()
            }
            switched.lock().unwrap().push(level[0].into());
            (&client).write_all(b"HTTP/1.0 204 No Content\r\n\r\n").unwrap();
        }
    });
    port
}

fn place(rig: &mut Client, name: &str) -> Value {
    let listed = rig.call("board_list", json!({"kind": "places"}));
    listed["places"].as_array().unwrap().iter().find(|place| place["name"] == name).unwrap().clone()
}

fn open(rig: &mut Client, target: &str) -> boardhand_testbed::mcp::Reply {
    rig.call("console_open", json!({"target": target}))
}

fn done() -> Value {
    json!({"status": "done"})
}

/// A PTY keeps the rate that it was set to.
fn baud(board: &Board) -> String {
    let shown = Command::new("stty").arg("-F").arg(board.serial()).arg("speed").output().unwrap();
    String::from_utf8(shown.stdout).unwrap().trim().into()
}

#[test]
#[ignore = "cargo xtask labgrid"]
fn a_place_is_acquired_used_and_released() {
    let Some(bench) = Bench::start() else { return };
    let config = format!("devices: {{cam: {{serial: {{port: 'labgrid://camera', {LOGIN}}}}}}}");
    let mut rig = bench.rig(&config);
    let cam = json!({
        "target": "labgrid://cam", "name": "cam", "aliases": ["camera"], "tags": {"board": "qemu"},
        "comment": "on the top shelf", "usable": true, "consoles": ["uart"], "power": true,
    });
    assert_eq!(place(&mut rig, "cam"), cam);
    assert_eq!(place(&mut rig, "twin")["consoles"], json!(["shared"]));

    open(&mut rig, "cam").has(json!({"session": "labgrid_1"}));
    assert_eq!((bench.holder("cam"), baud(&bench.board)), (ME.into(), "57600".into()));
    bench.board.resume();
    bench.board.wait_for("login: ");
    rig.run("uname -s; (exit 7)").gives("Linux", 7);
    // Lending the port keeps the place.
    rig.call("console_control", json!({"action": "release"}));
    assert_eq!(place(&mut rig, "cam")["holder"], ME);
    rig.call("console_control", json!({"action": "reclaim"})).has(done());
    rig.run("hostname").gives("board", 0);
    rig.call("console_close", json!({})).has(json!({"notes": ["Closed labgrid_1."]}));
    assert_eq!(bench.holder("cam"), "None");

    // A second program joins the first, and has the place for as long as it stays.
    open(&mut rig, "cam").has(done());
    let mut second = Client::start(bench.as_me(&mut rig.home.command()).arg("--json"));
    open(&mut second, "labgrid://cam").mentions("notes", &format!("through process {}", rig.pid()));
    second.run_in("labgrid://cam", "echo joined").gives("joined", 0);
    rig.call("console_close", json!({}));
    second.await_event("reconnected");
    second.run_in("labgrid://cam", "echo alone").gives("alone", 0);
    second.call("console_close", json!({"all": true}));
    assert_eq!(bench.holder("cam"), "None");

    rig.run_in("labgrid://cam/uart?baud=9600", "echo again").gives("again", 0);
    assert_eq!(baud(&bench.board), "9600");
    assert!(rig.leave().success());
    // At once, while the release may still be under way.
    let ran = bench.as_me(&mut rig.home.command()).args(["run", "cam", "hostname; (exit 3)"]).output().unwrap();
    assert_eq!((ran.status.code(), &ran.stdout[..]), (Some(3), &b"board\n"[..]), "{ran:?}");
    assert_eq!(bench.holder("cam"), "None");

    bench.rig("").run_in("labgrid://rack", "echo raw").gives("raw", 0);
    let listed = bench.as_me(&mut rig.home.command()).args(["list", "places"]).output().unwrap();
    let line =
        "  labgrid://cam: free; consoles uart; power; aliases camera; tags board=qemu; comment on the top shelf\n";
    assert!(String::from_utf8_lossy(&listed.stdout).contains(line), "{listed:?}");
}

#[test]
#[ignore = "cargo xtask labgrid"]
fn a_place_is_switched_and_recovered() {
    let Some(bench) = Bench::start() else { return };
    let flash = "flash: {app: {command: [echo, '{port}']}}";
    let mut rig = bench.rig_with_client(&format!(
        "devices: {{cam: {{serial: {{port: 'labgrid://camera', {LOGIN}}}, power: {{offMs: 10, reset: [touch, pressed]}}, {flash}}}}}"
    ));
    let power = |rig: &mut Rig, board, action| {
        rig.call("board_power", json!({"board": board, "action": action, "timeout_ms": 200_000}))
    };
    bench.by_hand(OTHER, "cam", &["acquire"]);
    for action in ["off", "reset"] {
        power(&mut rig, "cam", action).fails("port_busy").mentions("error", "held by runner/nightly");
    }
    assert!(bench.switched().is_empty() && !rig.home.path().join("pressed").exists());
    bench.by_hand(OTHER, "cam", &["release"]);

    let mut off = rig.home.command();
    let off =
        bench.as_me(&mut off).env("PATH", bench.farm.search_path()).args(["power", "cam", "off"]).output().unwrap();
    assert!(off.status.success() && bench.holder("cam") == "None", "{off:?}");
    assert_eq!(bench.switched(), "0");
    rig.call("board_flash", json!({"timeout_ms": 5000})).mentions("program_output", "rfc2217://127.0.0.1:");
    rig.call("console_close", json!({"all": true}));
    assert_eq!(bench.holder("cam"), "None");

    // A place needs no config, and this one hangs, being off.
    let recover = json!({"session": "labgrid://cam", "state": "bootloader", "recover": true, "timeout_ms": 200_000});
    let recovered = rig.call("board_enter", recover).has(json!({"status": "done", "state": "bootloader"}));
    let recovered = recovered.mentions("events", "resetting labgrid://cam by `power cycle`");
    assert_eq!(bench.switched(), "001");
    rig.run_in("labgrid://cam", "echo alive").gives("alive", 0);
    let session = recovered["session"].as_str().unwrap();
    power(&mut rig, session, "off").has(json!({"program_exit_code": 0, "session": session}));
    power(&mut rig, "labgrid://cam", "on").has(json!({"status": "done", "state": "login", "session": session}));
    assert_eq!(bench.switched(), "00101");

    power(&mut rig, session, "reset").fails("unsupported").mentions("error", "cycle");
    power(&mut rig, "labgrid://rack", "off").has(json!({"exit_code": 1})).mentions("program_output", "no compatible");
    bench.by_hand(ME, "twin", &["add-alias", "agent:cam"]);
    power(&mut rig, session, "off").fails("unsupported").mentions("error", "another place");
    bench.by_hand(ME, "twin", &["del-alias", "agent:cam"]);
    power(&mut bench.rig(""), "labgrid://cam", "off").fails("not_found").mentions("error", "labgrid-client");
    assert_eq!(bench.switched(), "00101");
}

#[test]
#[ignore = "cargo xtask labgrid"]
fn a_place_is_released_however_the_server_ends() {
    let Some(bench) = Bench::start() else { return };
    for signal in [None, Some("-TERM"), Some("-KILL")] {
        let mut rig = bench.rig("");
        open(&mut rig, "labgrid://cam").has(done());
        if let Some(signal) = signal {
            assert!(Command::new("kill").args([signal, &rig.pid().to_string()]).status().unwrap().success());
        }
        rig.leave();
        bench.await_release("cam");
    }

    // The user is the one that labgrid-client finds with no variable to go by.
    let mut rig = Rig::with("", |command| command.env("LG_COORDINATOR", bench.farm.address()));
    open(&mut rig, "labgrid://rack").has(done());
    let refusal = bench.farm.own_client(&["-p", "rack", "acquire"]).unwrap_err();
    assert!(refusal.contains("You have already acquired place rack."), "{refusal}");

    // A place that cannot be used is not kept.
    open(&mut rig, "labgrid://--empty; $(x)").fails("not_found").mentions("error", "has no serial console");
    open(&mut rig, "labgrid://cam/other").fails("not_found").mentions("error", "only uart");
    bench.await_release("cam");
    open(&mut rig, "labgrid://ca").fails("not_found").mentions("error", "cam, rack, twin");
}

#[test]
#[ignore = "cargo xtask labgrid"]
fn what_others_hold_stays_theirs() {
    let Some(bench) = Bench::start() else { return };
    let mut rig = bench.rig("");
    bench.by_hand(OTHER, "cam", &["acquire"]);
    rig.run_in("labgrid://cam", "true").fails("port_busy").mentions("error", "place cam is held by runner/nightly");
    open(&mut rig, "labgrid://twin").fails("port_busy").mentions("error", "place cam, which is held by runner/nightly");
    let cam = place(&mut rig, "cam");
    assert_eq!((&cam["holder"], &cam["usable"]), (&json!(OTHER), &json!(false)));

    bench.by_hand(OTHER, "cam", &["allow", ME]);
    open(&mut rig, "labgrid://cam").has(done());
    rig.call("console_close", json!({"all": true}));
    assert_eq!(bench.holder("cam"), OTHER);

    // The terminal server would keep us connected, and the place is not snatched back.
    open(&mut rig, "labgrid://rack").has(done());
    bench.by_hand(OTHER, "rack", &["release", "--kick"]);
    assert!(rig.await_event("closed")["detail"].as_str().unwrap().contains("place rack has been released"));

    // Acquired by hand, it outlasts both the session that lost it and a new one.
    bench.by_hand(ME, "rack", &["acquire"]);
    open(&mut rig, "labgrid://rack").has(done());
    rig.call("console_close", json!({"all": true}));
    assert_eq!(bench.holder("rack"), ME);
    bench.by_hand(ME, "rack", &["release"]);

    bench.farm.client(OTHER, &["reserve", "board=racked"]).unwrap();
    open(&mut rig, "labgrid://rack").fails("port_busy").mentions("error", "is reserved for runner/nightly");
}

#[test]
#[ignore = "cargo xtask labgrid"]
fn the_coordinator_needs_trust_and_may_go_away() {
    let Some(mut bench) = Bench::start() else { return };
    let home = Home::new("");
    fs::write(home.path().join("boardhand.yaml"), format!("labgrid: {{coordinator: '{}'}}", bench.farm.address()))
        .unwrap();
    let mut client = Client::start(home.finding().arg("--json"));
    open(&mut client, "labgrid://cam").fails("not_allowed").mentions("error", "boardhand trust");
    home.trust();
    open(&mut client, "labgrid://cam").has(done());

    let mut rig = bench.rig("");
    open(&mut rig, "labgrid://rack").has(done());
    bench.farm.stop();
    client.await_event("disconnected");
    client.call("console_close", json!({"all": true})).mentions("notes", "Place cam could not be released");
    open(&mut client, "labgrid://cam").fails("unreachable").mentions("error", &bench.farm.address());

    // The terminal server's console lasts until the coordinator is back, and has forgotten the holder.
    rig.call("console_send", json!({"session": "labgrid_1", "text": " "})).has(json!({"error": null}));
    bench.farm.start_coordinator();
    assert!(rig.await_event("closed")["detail"].as_str().unwrap().contains("its coordinator restarted"));
}

#[test]
fn a_coordinator_that_is_none_is_named() {
    let list = |rig: &mut Rig| rig.call("board_list", json!({"kind": "places"}));
    list(&mut Rig::new("")).fails("not_found").mentions("error", "LG_COORDINATOR");
    let mut rig = Rig::with("", |command| command.env("LG_COORDINATOR", "not a host"));
    list(&mut rig).fails("invalid_config").mentions("error", "LG_COORDINATOR must be HOST or HOST:PORT");
    rig.call("board_list", json!({"kind": "boards"})).has(json!({"error": null}));

    let web = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = web.local_addr().unwrap().to_string();
    thread::spawn(move || web.accept().unwrap().0.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n"));
    let config = format!("labgrid: {{coordinator: '{address}'}}");
    list(&mut Rig::with(&config, |command| command.env("LG_PROXY", "gate.invalid"))).mentions("error", "LG_PROXY");
    list(&mut Rig::new(&config)).fails("unreachable").mentions("error", &address);
}

#[test]
fn doctor_names_what_a_place_lacks() {
    let home = Home::new("devices: {cam: {serial: {port: 'labgrid://cam'}}}");
    let examine = |coordinator: Option<&str>| {
        let mut doctor = home.command();
        doctor.arg("doctor").env("PATH", home.path()).envs(coordinator.map(|it| ("LG_COORDINATOR", it)));
        String::from_utf8(doctor.output().unwrap().stdout).unwrap()
    };
    assert!(examine(None).contains("fault   labgrid: a board is a place, and no coordinator is set"));
    assert!(examine(Some("farm.invalid")).contains("warning labgrid: there is no program labgrid-client"));
    write_program(&home.path().join("labgrid-client"), "exit 1");
    assert!(examine(Some("farm.invalid")).contains("farm.invalid:20408 was not dialed"));
}

#[test]
#[ignore = "cargo xtask labgrid"]
fn a_test_runs_on_a_place_beside_another_board_and_releases_it() {
    let (Some(bench), Some(ash)) = (Bench::start(), shell("ash")) else { return };
    let sim = Sim::start(Device::Program(ash), Wire::default()).unwrap();
    let home = Home::new(&config(&sim, AT_PROMPT, ""));
    let run = |test: &str, flags: &[&str]| {
        fs::write(home.path().join("t.yaml"), test).unwrap();
        let mut command = home.command();
        let command = bench.as_me(&mut command).env("PATH", bench.farm.search_path());
        let output = command.args(["test", "t.yaml", "--board", "labgrid://cam"]).args(flags).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let (code, told) = run("steps: [board_power: {action: cycle, timeout_ms: 120000}]", &["--repeat", "2"]);
    assert!(code == 0 && told.contains("2 passed") && told.contains("boot time"), "{told}");
    assert_eq!((bench.switched(), bench.holder("cam")), ("0101".into(), "None".into()));

    let enter = "steps: [console_send: {enter: true, wait_for: '(login:|#) $'}]";
    let (code, told) = run(enter, &["--board", "sim"]);
    assert!(code == 0 && told.contains("2 of 2 runs have passed"), "{told}");
    bench.by_hand(OTHER, "cam", &["acquire"]);
    let (code, told) = run(enter, &["--board", "sim"]);
    assert!(code == 255 && told.contains(OTHER) && told.contains("on sim: pass"), "{told}");
}
